FROM debian:bookworm-slim
WORKDIR /app
COPY tickets.csv tickets.csv
