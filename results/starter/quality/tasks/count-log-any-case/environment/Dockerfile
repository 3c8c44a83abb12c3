FROM debian:bookworm-slim
WORKDIR /app
COPY jobs.log jobs.log
