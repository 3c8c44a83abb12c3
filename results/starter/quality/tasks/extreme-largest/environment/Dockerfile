FROM debian:bookworm-slim
WORKDIR /app
COPY heights.txt heights.txt
