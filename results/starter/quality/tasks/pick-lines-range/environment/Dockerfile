FROM debian:bookworm-slim
WORKDIR /app
COPY months.txt months.txt
