FROM debian:bookworm-slim
WORKDIR /app
COPY deploy.sh deploy.sh
