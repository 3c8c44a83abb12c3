FROM debian:bookworm-slim
WORKDIR /app
COPY greet.sh greet.sh
