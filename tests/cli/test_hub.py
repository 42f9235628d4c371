import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from helpers import colour_model, error_of, picture, run

ADDRESS = "hf://owner/repo/onnx/model.onnx"
MODEL_PATH = "/owner/repo/resolve/main/onnx/model.onnx"


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        hub = self.server
        hub.requests.append((self.command, self.path, self.headers["Authorization"]))
        body = hub.files.get(self.path)
        self.send_response(hub.status if body else 404)
        self.send_header("Content-Length", str(len(body or b"")))
        self.send_header("ETag", f'"{hashlib.sha256(body or b"").hexdigest()}"')
        self.end_headers()
        if self.command == "GET" and body:
            self.wfile.write(hub.on_the_way(body) if self.path == MODEL_PATH else body)

    do_GET = do_HEAD

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files = {
            MODEL_PATH: Path(colour_model()).read_bytes(),
            "/owner/repo/resolve/main/config.json": b'{"id2label": {"0": "r", "1": "g", "2": "b"}}',
        }
        server.requests, server.status, server.on_the_way = [], 200, bytes
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.delenv("HF_HUB_OFFLINE")
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.shutdown()


def test_a_model_is_downloaded_once_with_its_labels_and_the_token(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "secret")
    assert run(ADDRESS, picture())[0]["classes"][0]["label"] == "r"
    assert ("GET", MODEL_PATH, "Bearer secret") in hub.requests
    hub.requests.clear()
    assert run(ADDRESS, picture())[0]["classes"][0]["label"] == "r"
    assert hub.requests == []


@pytest.mark.parametrize("damage", [lambda body: body[:-9], lambda body: body[::-1]], ids=["cut", "changed"])
def test_a_damaged_download_leaves_nothing_behind(hub, damage):
    hub.on_the_way = damage
    assert ADDRESS in error_of("run", "-m", ADDRESS, picture())
    assert [path.name for path in Path("cache").rglob("*") if path.is_file()] == ["config.json"]
    hub.on_the_way = bytes
    assert len(run(ADDRESS, picture())) == 1


def test_refusals_name_their_cure(hub, monkeypatch):
    assert "no such file" in error_of("run", "-m", "hf://owner/repo/other.onnx", picture())
    assert "hf://OWNER/REPO/FILE" in error_of(
        "run", "-m", "hf://owner/repo/../../x.onnx", picture(), status=2
    )
    hub.status = 401
    assert "HF_TOKEN" in error_of("run", "-m", ADDRESS, picture())
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert "HF_HUB_OFFLINE" in error_of("run", "-m", ADDRESS, picture())
