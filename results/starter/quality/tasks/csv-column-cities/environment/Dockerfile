FROM debian:bookworm-slim
WORKDIR /app
COPY people.csv people.csv
