FROM debian:bookworm-slim
WORKDIR /app
COPY sales.csv sales.csv
