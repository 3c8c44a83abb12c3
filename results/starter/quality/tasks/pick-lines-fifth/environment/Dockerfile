FROM debian:bookworm-slim
WORKDIR /app
COPY planets.txt planets.txt
