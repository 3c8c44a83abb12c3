FROM debian:bookworm-slim
WORKDIR /app
COPY icons.txt icons.txt
