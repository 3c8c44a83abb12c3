FROM debian:bookworm-slim
WORKDIR /app
COPY titles.txt titles.txt
