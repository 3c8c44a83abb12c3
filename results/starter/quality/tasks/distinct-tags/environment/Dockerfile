FROM debian:bookworm-slim
WORKDIR /app
COPY tags.txt tags.txt
