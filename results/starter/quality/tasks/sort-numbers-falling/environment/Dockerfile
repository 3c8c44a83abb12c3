FROM debian:bookworm-slim
WORKDIR /app
COPY scores.txt scores.txt
