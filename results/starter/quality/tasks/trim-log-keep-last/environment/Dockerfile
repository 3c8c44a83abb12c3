FROM debian:bookworm-slim
WORKDIR /app
COPY queue.log queue.log
