FROM debian:bookworm-slim
WORKDIR /app
COPY codes.txt codes.txt
