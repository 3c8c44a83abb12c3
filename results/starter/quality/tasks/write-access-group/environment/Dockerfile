FROM debian:bookworm-slim
WORKDIR /app
COPY shared.txt shared.txt
