FROM debian:bookworm-slim
WORKDIR /app
COPY db.log db.log
COPY todo.txt todo.txt
COPY web.log web.log
