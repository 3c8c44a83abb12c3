FROM debian:bookworm-slim
WORKDIR /app
COPY teams.txt teams.txt
