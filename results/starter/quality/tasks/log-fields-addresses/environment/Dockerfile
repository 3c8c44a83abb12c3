FROM debian:bookworm-slim
WORKDIR /app
COPY access.log access.log
