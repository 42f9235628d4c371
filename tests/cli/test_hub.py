import hashlib
import os
import re
import signal
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from faults import DAMAGES, fake_disk, files_under, with_room_for
from helpers import INFERRY, colour_model, error_of, inferry, lines_of, picture, run, save_model

ADDRESS = "hf://owner/repo/onnx/model.onnx"
MODEL_PATH = "/owner/repo/resolve/main/onnx/model.onnx"


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        hub = self.server
        hub.requests.append((self.command, self.path, self.headers["Authorization"]))
        if hub.refusals.get(self.command):
            status, headers = hub.refusals[self.command].pop(0)
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            return self.end_headers()
        body = hub.files.get(self.path)
        self.send_response(hub.status if body else 404)
        if self.command == "HEAD" or not hub.is_terse:
            self.send_header("Content-Length", str(len(body or b"")))
        if not hub.is_terse:
            self.send_header("ETag", f'"{hashlib.sha256(body or b"").hexdigest()}"')
        self.end_headers()
        if self.command == "GET" and body:
            self.wfile.write(hub.on_the_way(body) if self.path == MODEL_PATH else body)
            if self.path == MODEL_PATH:
                hub.after_sending()
        return None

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
        server.is_terse, server.after_sending, server.refusals = False, lambda: None, {}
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


def test_a_download_that_breaks_off_is_noticed_without_a_length_or_a_checksum(hub):
    hub.is_terse, hub.on_the_way = True, lambda body: body[:-9]
    assert "broke off" in error_of("run", "-m", ADDRESS, picture())
    hub.on_the_way = bytes
    assert len(run(ADDRESS, picture())) == 1


def downloaded():
    return sorted(Path(name).name for name in files_under("cache/hub"))


@pytest.mark.parametrize(
    ("number", "is_old"), [(signal.SIGINT, False), (signal.SIGKILL, False), (signal.SIGKILL, True)]
)
def test_a_download_that_is_killed_is_made_again(hub, number, is_old, monkeypatch):
    if is_old:
        fake_disk(monkeypatch, Path("cache").absolute(), is_old=True)
    sent, killed = threading.Event(), threading.Event()
    hub.on_the_way, hub.after_sending = lambda body: body[:50], lambda: (sent.set(), killed.wait(60))
    command = [INFERRY, "run", "-m", ADDRESS, picture()]
    with subprocess.Popen(
        command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        assert sent.wait(60)
        process.send_signal(number)
    killed.set()
    assert [name for name in downloaded() if not (is_old and name.endswith(".part"))] == ["config.json"]
    hub.on_the_way = bytes
    assert run(ADDRESS, picture())[0]["classes"][0]["label"] == "r"
    assert downloaded() == [".digests", "config.json", "model.onnx"]


def test_a_full_disk_ends_a_download_with_its_cure(hub):
    error = error_of("run", "-m", ADDRESS, picture(), preexec_fn=with_room_for(100))
    assert "free some space" in error
    assert "INFERRY_CACHE_DIR" in error
    assert downloaded() == ["config.json"]


def test_a_read_only_cache_serves_what_it_has(hub, monkeypatch):
    results = run(ADDRESS, picture())
    fake_disk(monkeypatch, Path("cache").absolute())
    assert run(ADDRESS, picture()) == results
    hub.files["/owner/other/resolve/main/model.onnx"] = hub.files[MODEL_PATH]
    error = error_of("run", "-m", "hf://owner/other/model.onnx", picture())
    assert "read-only" in error
    assert "INFERRY_CACHE_DIR" in error


@pytest.mark.parametrize("name", ["model.onnx", "weights.data", "config.json", ".digests"])
def test_a_file_that_was_damaged_in_the_cache_is_downloaded_again(hub, name, monkeypatch):
    graph = """g (float[1,3,8,8] x) => (float[1,3] y) {
        mean = ReduceMean<axes = [2, 3], keepdims = 0>(x)
        y = MatMul(mean, w) }"""
    model = onnx.load(save_model(graph))
    model.graph.initializer.append(numpy_helper.from_array(np.eye(3, dtype=np.float32), "w"))
    onnx.save(model, "model.onnx", save_as_external_data=True, location="weights.data", size_threshold=0)
    for file in ("model.onnx", "weights.data"):
        hub.files[f"/owner/repo/resolve/main/onnx/{file}"] = Path(file).read_bytes()
    results = run(ADDRESS, picture())
    whole = files_under("cache/hub")
    (path,) = Path("cache/hub").rglob(name)
    for damage in DAMAGES:
        damage(path)
        done = inferry("run", "-m", ADDRESS, picture())
        assert "damaged in the cache" in done.stderr
        assert (lines_of(done.stdout), files_under("cache/hub")) == (results, whole)
    os.truncate(path, 1)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert "damaged" in error_of("run", "-m", ADDRESS, picture())


def test_refusals_name_their_cure(hub, monkeypatch):
    assert "no such file" in error_of("run", "-m", "hf://owner/repo/other.onnx", picture())
    assert "hf://OWNER/REPO/FILE" in error_of(
        "run", "-m", "hf://owner/repo/../../x.onnx", picture(), status=2
    )
    hub.status = 401
    assert "HF_TOKEN" in error_of("run", "-m", ADDRESS, picture())
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert "HF_HUB_OFFLINE" in error_of("run", "-m", ADDRESS, picture())


def test_a_busy_hub_is_asked_again_after_the_pause_that_it_names(hub):
    limit = {"RateLimit": '"resolvers";r=0;t=0', "Retry-After": "9999"}
    hub.refusals = {"HEAD": [(429, limit)], "GET": [(503, {"Retry-After": "0"}), (502, {})]}
    done = inferry("run", "-m", ADDRESS, picture())
    assert lines_of(done.stdout)[0]["classes"][0]["label"] == "r"
    pauses = re.findall(r"HTTP (\d+), and is asked again in (\d+) s", done.stderr)
    assert pauses == [("429", "1"), ("503", "0"), ("502", "2")]


@pytest.mark.parametrize(("pause", "requests"), [("0", 6), ("3600", 1)])
def test_a_hub_that_stays_busy_is_given_up(hub, pause, requests):
    hub.refusals = {"HEAD": [(429, {"Retry-After": pause})] * 9}
    assert "try again later, or set HF_TOKEN" in error_of("run", "-m", ADDRESS, picture())
    assert len(hub.requests) == requests


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ("refs/pr/3", "refs%2Fpr%2F3"),
        ("refs%2Fpr%2F3", "refs%2Fpr%2F3"),
        ("refs/convert/onnx", "refs%2Fconvert%2Fonnx"),
        ("team%2Fv2", "team%2Fv2"),
        ("v1.0", "v1.0"),
    ],
)
def test_a_revision_may_hold_slashes(hub, written, sent):
    hub.files = {f"/owner/repo/resolve/{sent}/onnx/model.onnx": hub.files[MODEL_PATH]}
    assert run(f"hf://owner/repo@{written}/onnx/model.onnx", picture())[0]["classes"][0]["class"] == 0


@pytest.mark.parametrize("revision", ["..%2Fother", "%2Fother"])
def test_an_escaped_revision_does_not_leave_the_cache(hub, revision):
    assert "hf://OWNER" in error_of("run", "-m", f"hf://owner/repo@{revision}/m.onnx", picture(), status=2)
    assert hub.requests == []
