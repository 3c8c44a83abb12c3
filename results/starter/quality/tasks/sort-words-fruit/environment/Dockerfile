FROM debian:bookworm-slim
WORKDIR /app
COPY fruit.txt fruit.txt
