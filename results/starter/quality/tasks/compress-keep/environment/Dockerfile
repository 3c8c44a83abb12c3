FROM debian:bookworm-slim
WORKDIR /app
COPY data.txt data.txt
