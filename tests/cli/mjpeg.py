"""A camera that is cheap to run, and fails on demand."""

import io
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from PIL import Image


def part_of(picture, **options):
    picture.save(jpeg := io.BytesIO(), "JPEG", **options)
    return b"Content-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % jpeg.tell() + jpeg.getvalue()


RED = part_of(Image.new("RGB", (64, 48), (255, 0, 0)))


class Camera(BaseHTTPRequestHandler):
    """Shows its server's `part`, in each path. Its server's `mode` is "stream", "frozen" or "snapshot"."""

    def do_GET(self):
        self.wfile.write(b"HTTP/1.0 200 OK\r\n")
        if self.server.mode == "snapshot":
            self.wfile.write(self.server.part)
            return
        self.wfile.write(b"Content-Type: multipart/x-mixed-replace; boundary=next\r\n\r\n")
        while self.server.mode != "snapshot":
            if self.server.mode == "stream":
                self.wfile.write(b"\r\n--next\r\n" + self.server.part)
            time.sleep(0.04)


@pytest.fixture(name="camera")
def camera_fixture(site):
    server = site.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Camera))
    server.mode, server.part, server.handle_error = "stream", RED, lambda *_: None
    server.show = lambda pixels: setattr(server, "part", part_of(Image.fromarray(pixels), quality=95))
    server.url = f"http://127.0.0.1:{server.server_port}/"
    threading.Thread(target=server.serve_forever, args=[0.02]).start()
    site.callback(server.shutdown)
    site.callback(setattr, server, "mode", "snapshot")
    return server
