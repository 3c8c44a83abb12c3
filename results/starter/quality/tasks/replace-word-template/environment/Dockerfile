FROM debian:bookworm-slim
WORKDIR /app
COPY template.txt template.txt
