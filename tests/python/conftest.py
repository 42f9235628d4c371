import functools
import http.server
import os
import sys
import threading

import pytest

from cli.conftest import _isolated, data, demo_model
from converting import toolkit
from helpers import BUILD, colour_model
from models import COLOURS

__all__ = ["_isolated", "data", "demo_model", "toolkit"]

if not list(BUILD.glob("python/inferry/_native*.so")):
    raise pytest.UsageError(
        "the Python package is not built; run `scripts/setup.sh python`, then cmake and the build"
    )


@pytest.fixture(autouse=True)
def _children_import_the_package(monkeypatch):
    monkeypatch.setenv(
        "PYTHONPATH", os.pathsep.join(path for path in sys.path if path.endswith("build/python"))
    )


@pytest.fixture
def colours():
    import inferry  # Only once it is known to be built.

    return inferry.Model(colour_model(), labels=COLOURS, mean=0, std=255)


@pytest.fixture
def site(tmp_path):
    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            if "private" in self.path and self.headers["Authorization"] != "Basic YW5uOnBAc3M=":
                self.send_response(401)
                self.send_header("WWW-Authenticate", 'Basic realm="x"')
                self.end_headers()
            elif self.path == "/camera":
                self.send_response(200)
                self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
                self.end_headers()
            else:
                super().do_GET()

    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()
