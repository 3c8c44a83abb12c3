FROM debian:bookworm-slim
WORKDIR /app
COPY etc/ etc/
