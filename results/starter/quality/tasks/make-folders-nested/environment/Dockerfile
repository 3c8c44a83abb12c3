FROM debian:bookworm-slim
WORKDIR /app
COPY todo.txt todo.txt
