FROM debian:bookworm-slim
WORKDIR /app
COPY web.log web.log
