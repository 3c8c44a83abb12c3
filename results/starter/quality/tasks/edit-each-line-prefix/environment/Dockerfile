FROM debian:bookworm-slim
WORKDIR /app
COPY pages.txt pages.txt
