FROM debian:bookworm-slim
WORKDIR /app
COPY birds.txt birds.txt
