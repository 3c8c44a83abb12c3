FROM debian:bookworm-slim
WORKDIR /app
COPY done/ done/
COPY inbox/ inbox/
