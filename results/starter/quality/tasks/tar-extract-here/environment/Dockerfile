FROM debian:bookworm-slim
WORKDIR /app
COPY bundle.tar.gz bundle.tar.gz
