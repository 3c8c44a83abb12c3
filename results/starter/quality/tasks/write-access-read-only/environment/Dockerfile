FROM debian:bookworm-slim
WORKDIR /app
COPY rules.txt rules.txt
