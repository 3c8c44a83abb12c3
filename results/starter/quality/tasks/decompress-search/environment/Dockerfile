FROM debian:bookworm-slim
WORKDIR /app
COPY app.log.gz app.log.gz
