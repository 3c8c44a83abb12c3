FROM debian:bookworm-slim
WORKDIR /app
COPY auth.log auth.log
