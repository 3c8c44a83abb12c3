FROM debian:bookworm-slim
WORKDIR /app
COPY run.log run.log
