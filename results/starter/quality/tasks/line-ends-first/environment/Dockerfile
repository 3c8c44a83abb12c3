FROM debian:bookworm-slim
WORKDIR /app
COPY steps.txt steps.txt
