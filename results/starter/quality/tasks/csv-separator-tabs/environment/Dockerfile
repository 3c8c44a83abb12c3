FROM debian:bookworm-slim
WORKDIR /app
COPY table.csv table.csv
