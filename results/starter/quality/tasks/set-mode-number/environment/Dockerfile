FROM debian:bookworm-slim
WORKDIR /app
COPY db.conf db.conf
