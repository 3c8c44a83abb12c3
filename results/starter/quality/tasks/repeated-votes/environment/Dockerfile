FROM debian:bookworm-slim
WORKDIR /app
COPY votes.txt votes.txt
