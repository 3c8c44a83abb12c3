FROM debian:bookworm-slim
WORKDIR /app
COPY app.conf app.conf
