FROM debian:bookworm-slim
WORKDIR /app
COPY site/ site/
