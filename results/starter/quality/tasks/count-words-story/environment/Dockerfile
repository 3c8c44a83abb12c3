FROM debian:bookworm-slim
WORKDIR /app
COPY story.txt story.txt
