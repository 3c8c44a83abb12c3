FROM debian:bookworm-slim
WORKDIR /app
COPY setup.tar.gz setup.tar.gz
