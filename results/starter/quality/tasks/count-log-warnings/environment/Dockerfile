FROM debian:bookworm-slim
WORKDIR /app
COPY server.log server.log
