FROM debian:bookworm-slim
WORKDIR /app
COPY staff.csv staff.csv
