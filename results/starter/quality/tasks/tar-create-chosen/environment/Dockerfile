FROM debian:bookworm-slim
WORKDIR /app
COPY feb.csv feb.csv
COPY jan.csv jan.csv
COPY todo.txt todo.txt
