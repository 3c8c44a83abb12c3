FROM debian:bookworm-slim
WORKDIR /app
COPY part1.txt part1.txt
COPY part2.txt part2.txt
