FROM debian:bookworm-slim
WORKDIR /app
COPY orders.txt orders.txt
