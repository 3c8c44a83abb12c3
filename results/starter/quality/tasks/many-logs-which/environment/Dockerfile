FROM debian:bookworm-slim
WORKDIR /app
COPY api.log api.log
COPY db.log db.log
COPY web.log web.log
