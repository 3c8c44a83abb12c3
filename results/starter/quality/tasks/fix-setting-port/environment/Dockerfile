FROM debian:bookworm-slim
WORKDIR /app
COPY server.conf server.conf
