FROM debian:bookworm-slim
WORKDIR /app
COPY bin/ bin/
