FROM debian:bookworm-slim
WORKDIR /app
COPY laps.csv laps.csv
