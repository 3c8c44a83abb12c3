FROM debian:bookworm-slim
WORKDIR /app
COPY hosts.txt hosts.txt
