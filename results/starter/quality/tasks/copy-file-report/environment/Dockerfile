FROM debian:bookworm-slim
WORKDIR /app
COPY report.txt report.txt
