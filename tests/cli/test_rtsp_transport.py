"""RTSP over UDP, and logins that FFmpeg cannot give."""

import json
import re
import socket
import socketserver
from pathlib import Path

import pytest

from helpers import ROOT, colour_model, error_of, video
from servers import free_port, is_listening, site_fixture, wait_for  # noqa: F401


def free_udp_pair():
    """RTP takes an even port, and RTCP the next."""
    while True:
        with socket.socket(type=socket.SOCK_DGRAM) as even, socket.socket(type=socket.SOCK_DGRAM) as odd:
            even.bind(("127.0.0.1", 0))
            port = even.getsockname()[1]
            try:
                if port % 2 == 0:
                    odd.bind(("127.0.0.1", port + 1))
                    return port
            except OSError:
                continue


def camera_of(site, transport):
    """It gives its video in that way alone."""
    port, rtp = free_port(), free_udp_pair()
    settings = dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False) | {
        "rtspAddress": f"127.0.0.1:{port}",
        "rtspTransports": [transport],
        "rtpAddress": f"127.0.0.1:{rtp}",
        "rtcpAddress": f"127.0.0.1:{rtp + 1}",
        "paths": {"all_others": {}},
    }
    Path("mediamtx.yml").write_text(json.dumps(settings))
    site.start("mediamtx.log", ROOT / ".deps/servers/mediamtx", "mediamtx.yml")
    wait_for(lambda: is_listening(port))
    url = f"rtsp://127.0.0.1:{port}/live"
    publish = ["-c", "copy", "-f", "rtsp", "-rtsp_transport", transport, url]
    site.start("ffmpeg.log", "ffmpeg", "-v", "error", "-re", "-stream_loop", -1, "-i", video(), *publish)
    return url


def answering(site, reply):
    """A server that gives this reply to every request, and keeps what it has heard."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            while request := self.request.recv(4096).decode():
                server.heard += request
                number = re.search(r"CSeq: (\d+)", request)[1]
                self.request.sendall(f"RTSP/1.0 {reply}\r\nCSeq: {number}\r\n\r\n".encode())

    server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
    server.heard = ""
    return server, site.serve(server)


def test_a_camera_that_has_only_udp_is_read(site):
    watcher = site.watch("-m", colour_model(), camera_of(site, "udp"), "--rtsp-transport", "udp")
    watcher.wait_for(lambda: len(watcher.lines()) >= 5)
    assert {(line["width"], line["height"]) for line in watcher.lines()} == {(64, 48)}
    assert "with UDP" in Path("mediamtx.log").read_text().rpartition("is reading")[2]


@pytest.mark.parametrize(("offered", "options"), [("udp", []), ("tcp", ["--rtsp-transport", "udp"])])
def test_the_wrong_transport_gets_its_cure(site, offered, options):
    watcher = site.watch("-m", colour_model(), camera_of(site, offered), *options)
    watcher.wait_for(lambda: f"give --rtsp-transport {offered}" in watcher.log())
    assert not watcher.lines()


def test_udp_follows_no_redirect(site):
    other, elsewhere = answering(site, "200 OK")
    host = answering(site, f"302 Moved\r\nLocation: rtsp://{elsewhere}/")[1]
    watcher = site.watch("-m", colour_model(), f"rtsp://admin:hunter2@{host}/live", "--rtsp-transport", "udp")
    watcher.wait_for(lambda: "it leads to another address" in watcher.log())
    assert not other.heard


def test_rtsps_never_goes_over_udp(site):
    server, host = answering(site, "200 OK")
    arguments = ["run", "-m", colour_model(), f"rtsps://{host}/live", "--rtsp-transport", "udp"]
    assert "would not be encrypted" in error_of(*arguments, status=2)
    assert not server.heard


@pytest.mark.parametrize(
    ("algorithms", "cause"),
    [
        (["SHA-256"], "set its RTSP digest algorithm to MD5"),
        (["MD5", '"SHA-256"'], "set its RTSP digest algorithm to MD5"),
        (["SHA-256", "MD5"], "check the user and the password"),
    ],
)
def test_a_login_by_sha_256_is_not_blamed_on_the_password(site, algorithms, cause):
    challenges = [f'WWW-Authenticate: Digest realm="camera", nonce="1", algorithm={a}' for a in algorithms]
    server, host = answering(site, "\r\n".join(["401 Unauthorized", *challenges]))
    watcher = site.watch("-m", colour_model(), f"rtsp://admin:hunter2@{host}/live")
    watcher.wait_for(lambda: cause in watcher.log())
    assert ("Authorization" in server.heard) == ("password" in cause)
