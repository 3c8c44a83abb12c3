FROM debian:bookworm-slim
WORKDIR /app
COPY stock.csv stock.csv
