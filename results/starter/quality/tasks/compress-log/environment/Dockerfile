FROM debian:bookworm-slim
WORKDIR /app
COPY old.log old.log
