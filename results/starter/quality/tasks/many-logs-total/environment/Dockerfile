FROM debian:bookworm-slim
WORKDIR /app
COPY logs/ logs/
