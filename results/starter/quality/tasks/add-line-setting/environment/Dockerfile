FROM debian:bookworm-slim
WORKDIR /app
COPY client.conf client.conf
