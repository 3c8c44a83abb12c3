FROM debian:bookworm-slim
WORKDIR /app
COPY releases/ releases/
