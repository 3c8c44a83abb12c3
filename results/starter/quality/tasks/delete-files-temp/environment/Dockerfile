FROM debian:bookworm-slim
WORKDIR /app
COPY a.tmp a.tmp
COPY b.tmp b.tmp
COPY tmp.txt tmp.txt
