FROM debian:bookworm-slim
WORKDIR /app
COPY v1.txt v1.txt
COPY v2.txt v2.txt
