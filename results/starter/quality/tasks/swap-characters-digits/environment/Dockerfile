FROM debian:bookworm-slim
WORKDIR /app
COPY labels.txt labels.txt
