FROM debian:bookworm-slim
WORKDIR /app
COPY events.txt events.txt
