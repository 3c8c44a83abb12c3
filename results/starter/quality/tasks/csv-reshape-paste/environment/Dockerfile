FROM debian:bookworm-slim
WORKDIR /app
COPY counts.txt counts.txt
COPY items.txt items.txt
