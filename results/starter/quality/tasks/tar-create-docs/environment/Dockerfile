FROM debian:bookworm-slim
WORKDIR /app
COPY docs/ docs/
