FROM debian:bookworm-slim
WORKDIR /app
COPY notes.txt notes.txt
