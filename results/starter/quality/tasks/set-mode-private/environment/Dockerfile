FROM debian:bookworm-slim
WORKDIR /app
COPY diary.txt diary.txt
