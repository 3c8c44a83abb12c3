FROM debian:bookworm-slim
WORKDIR /app
COPY books.csv books.csv
