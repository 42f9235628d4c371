"""An `inferry serve` on loopback, and pictures whose answers are known."""

import http.client
import io
import json
import os
import re
import socket
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from faults import FAULTY
from helpers import INFERRY
from servers import Watcher, spot_model

SPOTS = [(0, 0.9, 8, 16), (1, 0.6, 40, 4), (2, 0.3, 24, 44)]


def spots(*squares, kind="PNG"):
    """A picture for `spot_model`. Each square is (channel, brightness, x, y), and is 16 pixels wide."""
    pixels = np.zeros((64, 64, 3), np.uint8)
    for channel, brightness, x, y in squares or SPOTS:
        pixels[y : y + 16, x : x + 16, channel] = round(255 * brightness)
    return encoded(pixels, kind)


def encoded(pixels, kind="PNG"):
    Image.fromarray(pixels).save(file := io.BytesIO(), kind)
    return file.getvalue()


def form(**fields):
    """A body and its headers. Bytes become a file."""
    body = b""
    for name, value in fields.items():
        filename = '; filename="photo.png"' if isinstance(value, bytes) else ""
        body += f'--edge\r\nContent-Disposition: form-data; name="{name}"{filename}\r\n\r\n'.encode()
        body += (value if filename else str(value).encode()) + b"\r\n"
    return body + b"--edge--\r\n", {"Content-Type": "multipart/form-data; boundary=edge"}


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        return json.loads(self.body)

    def labels(self):
        assert self.status == 200, self.body
        return [found["label"] for found in self.json()["detections"]]

    def refusal(self, status):
        assert self.status == status, self.body
        return self.json()["error"]


def answer_on(connection):
    with http.client.HTTPResponse(connection) as reply:
        reply.begin()
        return Answer(reply.status, reply.headers, reply.read())


class Served(Watcher):
    def __init__(self, site, process, port=None, tls=None):
        super().__init__(process)
        self.site, self.tls = site, tls
        self.port = port or int(re.search(r":(\d+)/", self.url())[1])

    def connection(self):
        if self.tls:
            return http.client.HTTPSConnection("127.0.0.1", self.port, timeout=120, context=self.tls)
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)

    def ask(self, path, body=None, headers=None, method=None):
        connection = self.connection()
        try:
            connection.request(method or ("GET" if body is None else "POST"), path, body, headers or {})
            reply = connection.getresponse()
            return Answer(reply.status, reply.headers, reply.read())
        finally:
            connection.close()

    def send(self, data=b""):
        """A connection of its own, which lasts until the test ends."""
        connection = self.site.enter_context(socket.create_connection(("127.0.0.1", self.port), timeout=120))
        connection.sendall(data)
        return connection

    def begin(self, body, length=None):
        """Posts a picture, and does not wait."""
        head = (
            f"POST /v1/predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length or len(body)}\r\n\r\n"
        )
        return self.send(head.encode() + body)

    def sample(self, name, **labels):
        """The sum of the samples that have these labels."""
        lines = self.ask("/metrics").body.decode().splitlines()
        wanted = [f'{key}="{value}"' for key, value in labels.items()]
        return sum(
            float(line.split()[-1])
            for line in lines
            if line.startswith(f"inferry_{name}{{") and all(label in line for label in wanted)
        )

    def megabytes(self):
        """What it holds, without the pages of its files."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"RssAnon:\s+(\d+)", status)[1]) / 1024


def tensor_request(name, array, datatype="FP32"):
    """A body and its headers, which ask for binary outputs too."""
    described = {
        "name": name,
        "shape": array.shape,
        "datatype": datatype,
        "parameters": {"binary_data_size": array.nbytes},
    }
    text = json.dumps({"inputs": [described], "parameters": {"binary_data_output": True}}).encode()
    return text + array.tobytes(), {"Inference-Header-Content-Length": len(text)}


def start_serving(site, *arguments, **environment):
    command = [INFERRY, "serve", "--stats", "stats.json", *arguments]
    return site.start("inferry.log", *command, env=os.environ | environment)


def serve(site, *arguments, tls=None, **environment):
    """Of `spot_model`, unless the arguments name a model."""
    model = [] if {"-m", "--config"} & set(arguments) else ["-m", spot_model()]
    return Served(site, start_serving(site, *model, "--port", 0, *arguments, **environment), tls=tls)


def serve_with_one_stuck(site, *arguments, **options):
    """Its one worker holds the request that comes back with it, while the file hang_task is there."""
    served = serve(site, *FAULTY, "--workers", 1, "--worker-timeout", 600, *arguments, **options)
    Path("hang_task").touch()
    first = served.begin(spots())
    served.wait_for(lambda: served.sample("requests_open", state="working") == 1)
    return served, first
