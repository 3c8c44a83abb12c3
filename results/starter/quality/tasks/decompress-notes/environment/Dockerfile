FROM debian:bookworm-slim
WORKDIR /app
COPY notes.txt.gz notes.txt.gz
