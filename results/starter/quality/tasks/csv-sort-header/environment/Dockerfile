FROM debian:bookworm-slim
WORKDIR /app
COPY towns.csv towns.csv
