FROM debian:bookworm-slim
WORKDIR /app
COPY pets.txt pets.txt
