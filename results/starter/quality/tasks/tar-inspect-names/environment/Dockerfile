FROM debian:bookworm-slim
WORKDIR /app
COPY pack.tar.gz pack.tar.gz
