FROM debian:bookworm-slim
WORKDIR /app
COPY sign.txt sign.txt
