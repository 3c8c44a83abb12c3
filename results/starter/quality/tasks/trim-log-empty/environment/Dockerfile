FROM debian:bookworm-slim
WORKDIR /app
COPY audit.log audit.log
COPY debug.log debug.log
