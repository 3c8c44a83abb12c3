FROM debian:bookworm-slim
WORKDIR /app
COPY users.csv users.csv
