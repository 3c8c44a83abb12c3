FROM debian:bookworm-slim
WORKDIR /app
COPY job.sh job.sh
