FROM debian:bookworm-slim
WORKDIR /app
COPY paths.conf paths.conf
