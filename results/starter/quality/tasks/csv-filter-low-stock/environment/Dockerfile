FROM debian:bookworm-slim
WORKDIR /app
COPY parts.csv parts.csv
