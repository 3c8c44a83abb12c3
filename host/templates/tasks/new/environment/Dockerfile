FROM debian:bookworm-slim
WORKDIR /app
COPY . .
RUN rm Dockerfile
