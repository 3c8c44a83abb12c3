FROM debian:bookworm-slim
WORKDIR /app
COPY draft.txt draft.txt
