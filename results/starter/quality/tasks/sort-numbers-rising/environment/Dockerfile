FROM debian:bookworm-slim
WORKDIR /app
COPY sizes.txt sizes.txt
