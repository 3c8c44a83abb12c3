FROM debian:bookworm-slim
WORKDIR /app
COPY build.log build.log
