FROM debian:bookworm-slim
WORKDIR /app
COPY colors.txt colors.txt
