FROM debian:bookworm-slim
WORKDIR /app
COPY list.txt list.txt
COPY new.txt new.txt
