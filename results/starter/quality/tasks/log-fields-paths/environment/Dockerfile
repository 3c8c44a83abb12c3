FROM debian:bookworm-slim
WORKDIR /app
COPY requests.log requests.log
