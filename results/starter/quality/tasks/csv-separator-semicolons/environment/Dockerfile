FROM debian:bookworm-slim
WORKDIR /app
COPY export.txt export.txt
