# The context is a folder with the tarball of one release, for either architecture or both:
#   docker build -t inferry -f Dockerfile build/release
#   docker run --rm -u "$(id -u)" -v "$PWD:/data" inferry run -m yolov8n.onnx photo.jpg -o boxes.jpg
FROM debian:13-slim

RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/*
RUN --mount=type=bind,target=/release \
    tar -xf /release/inferry-*-linux-"$(uname -m)".tar.gz -C /usr/local --strip-components=1 --no-same-owner \
    && ldconfig && useradd --uid 1000 --create-home inferry && install -d -o inferry /data

USER 1000
WORKDIR /data
ENTRYPOINT ["inferry"]
