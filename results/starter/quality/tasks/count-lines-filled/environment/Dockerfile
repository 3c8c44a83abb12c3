FROM debian:bookworm-slim
WORKDIR /app
COPY poem.txt poem.txt
