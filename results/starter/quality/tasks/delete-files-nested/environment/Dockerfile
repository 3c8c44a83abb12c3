FROM debian:bookworm-slim
WORKDIR /app
COPY src/ src/
