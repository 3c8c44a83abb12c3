FROM debian:bookworm-slim
WORKDIR /app
COPY backup.tar.gz backup.tar.gz
