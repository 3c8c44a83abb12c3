FROM debian:bookworm-slim
WORKDIR /app
COPY sys.log sys.log
