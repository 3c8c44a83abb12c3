FROM debian:bookworm-slim
WORKDIR /app
COPY prices.txt prices.txt
