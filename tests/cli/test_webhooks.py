"""Results and events as POSTs."""

import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from helpers import colour_model, error_of, inferry, picture, run, video
from servers import certificate, footage, free_port, site_fixture, spot_model, visits  # noqa: F401

SECRET = "T0kenXq81zVb"


class Hook(BaseHTTPRequestHandler):
    """Answers with its server's `statuses` in turn, where 0 hangs up, and then with 204."""

    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers, body))
        self.server.is_open.wait()
        status = self.server.statuses.pop(0) if self.server.statuses else 204
        self.close_connection = status == 0
        if status:
            self.wfile.write(
                f"HTTP/1.1 {status} X\r\nLocation: /elsewhere\r\nContent-Length: 0\r\n\r\n".encode()
            )


def hook(site, *statuses, tls=None):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hook)
    server.requests, server.statuses, server.is_open = [], list(statuses), threading.Event()
    server.is_open.set()
    server.host = site.serve(server, tls)
    site.callback(server.is_open.set)
    return server


def bodies(server):
    return [body for _, _, body in server.requests]


def sink_stats():
    (sink,) = json.loads(Path("stats.json").read_text())["sinks"]
    return sink


def test_each_result_or_event_is_posted_in_order(site):
    server = hook(site)
    results = run(
        colour_model(),
        video(frames=5),
        "-o",
        "-",
        "-o",
        f"http://{server.host}/results?a=1",
        "--stats",
        "stats.json",
    )
    assert bodies(server) == results
    assert {(path, headers["Content-Type"]) for path, headers, _ in server.requests} == {
        ("/results?a=1", "application/json")
    }
    assert (sink_stats()["sent"], sink_stats()["missed"]) == (5, 0)
    events = run(spot_model(), visits(), "--events", "-o", "-", "-o", f"http://{server.host}")
    assert bodies(server)[5:] == events
    assert len({headers["Idempotency-Key"] for _, headers, _ in server.requests}) == 7


def test_a_message_is_sent_again_under_its_key(site):
    server = hook(site, 0, 503, 200, 429)
    inferry(
        "run", "-m", colour_model(), video(frames=2), "-o", f"http://{server.host}/", "--stats", "stats.json"
    )
    assert [body["frame"] for body in bodies(server)] == [0, 0, 0, 1, 1]
    assert len({headers["Idempotency-Key"] for _, headers, _ in server.requests}) == 2
    assert (sink_stats()["sent"], sink_stats()["missed"], sink_stats()["connection"]["online"]) == (
        2,
        0,
        True,
    )


@pytest.mark.parametrize(("status", "cure"), [(307, "redirects are not followed"), (401, "check the login")])
def test_a_refused_message_is_missed_and_no_secret_shows(site, status, cure):
    server = hook(site, status)
    url = f"http://me:{SECRET}@{server.host}/api/{SECRET}?key={SECRET}"
    done = inferry(
        "run", "-v", "-m", colour_model(), video(frames=3), "-o", url, "--stats", "stats.json", status=1
    )
    assert cure in done.stderr
    assert "it missed 1 of 3" in done.stderr
    assert [path for path, _, _ in server.requests] == [f"/api/{SECRET}?key={SECRET}"] * 3
    assert (
        server.requests[0][1]["Authorization"]
        == "Basic " + base64.b64encode(f"me:{SECRET}".encode()).decode()
    )
    assert SECRET not in done.stdout + done.stderr + Path("stats.json").read_text()


def test_a_run_file_gives_a_token_and_a_certificate(site, monkeypatch):
    tls = certificate("hook")
    server = hook(site, tls=tls)
    monkeypatch.setenv("HOOK_TOKEN", SECRET + "+/=")
    table = f'[[sink]]\nurl = "https://{server.host}/in?a=1"\nbearer_token = "${{HOOK_TOKEN}}"\nca_file = "{tls[0]}"\n'
    Path("run.toml").write_text(f'model = "{colour_model()}"\nsource = "{picture()}"\n{table}')
    inferry("run", "--config", "run.toml", "--stats", "stats.json")
    ((path, headers, _),) = server.requests
    assert (path, headers["Authorization"]) == ("/in?a=1", f"Bearer {SECRET}+/=")
    assert SECRET not in Path("stats.json").read_text()

    watcher = site.watch("-m", "model.onnx", video(frames=2000), "--live", "-o", f"https://{server.host}/")
    watcher.wait_for(lambda: "not trusted" in watcher.log())
    assert watcher.stop()["sinks"][0]["sent"] == 0
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("rest", "cause"), [("?bearer_token=a%0D%0AX:%20y", "the token alone"), ("?ca_file=x.pem", "https://")]
)
def test_wrong_options_are_refused(rest, cause):
    url = f"http://127.0.0.1:{free_port()}/{rest}"
    assert cause in error_of("run", "-m", colour_model(), picture(), "-o", url, status=2)


def test_a_server_that_hangs_holds_up_no_live_source_and_gets_only_the_newest(site):
    server = hook(site)
    server.is_open.clear()
    source = footage("fast.mp4", lambda _: [], 60_000, 16, rate=1000)
    watcher = site.watch("-m", colour_model(), source, "--live", "-o", "-", "-o", f"http://{server.host}/")
    watcher.wait_for(lambda: Path("out.jsonl").read_bytes().count(b"\n") > 1200)
    server.is_open.set()
    watcher.wait_for(lambda: len(server.requests) > 3)
    stats = watcher.stop()
    frames = [line["frame"] for line in watcher.lines()]
    assert frames.index(bodies(server)[3]["frame"]) > 100
    assert stats["sinks"][0]["sent"] + stats["sinks"][0]["missed"] == stats["sources"][0]["processed"]
