"""RTSP, HTTP and V4L2 sources."""

import base64
import io
import json
import re
import signal
import socket
import string
import sys
import time
import urllib.parse
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from helpers import (
    colour_model,
    counters,
    error_of,
    ffmpeg,
    inferry,
    picture,
    preload,
    run,
    video,
)
from servers import PASSWORD, certificate, footage, free_port, site_fixture, spot_model, visits  # noqa: F401


def test_cameras_that_are_down_or_silent_delay_no_other_and_rejoin(site):
    steady, (mortal_server, mortal) = site.camera(visits())[1], site.camera("visits.mp4")
    late_port = free_port()
    mute = site.enter_context(socket.create_server(("127.0.0.1", 0)))
    urls = {
        "mute": f"rtsp://127.0.0.1:{mute.getsockname()[1]}/live",
        "late": f"rtsp://127.0.0.1:{late_port}/live",
        "mortal": mortal,
        "steady": steady,
    }
    sources = "".join(f'[[source]]\nname = "{name}"\nurl = "{url}"\n' for name, url in urls.items())
    Path("site.toml").write_text(f'model = "{spot_model()}"\ntimeout = 600\n{sources}')
    watcher = site.watch("--config", "site.toml")
    watcher.wait_for(lambda: len(watcher.lines("steady")) > 10 and len(watcher.lines("mortal")) > 10)
    assert not watcher.lines("late")

    mortal_server.kill()
    watcher.wait_for(lambda: "mortal: the connection was refused" in watcher.log())
    before = len(watcher.lines("steady"))
    watcher.wait_for(lambda: len(watcher.lines("steady")) > before + 25)
    site.camera("visits.mp4", late_port)
    site.camera(visits("large.mp4", 256), urllib.parse.urlparse(mortal).port)
    watcher.wait_for(lambda: watcher.lines("late") and watcher.lines("mortal")[-1]["width"] == 256)
    watcher.stop()

    times = [line["time"] for line in watcher.lines("mortal")]
    clocks = [line["clock"] for line in watcher.lines("mortal")]
    assert times[0] < 10
    assert all(np.diff(times) > 0)
    assert times[-1] - times[0] == pytest.approx(clocks[-1] - clocks[0], abs=3)
    assert clocks[-1] == pytest.approx(time.time(), abs=60)
    assert watcher.log().count("late: the connection was refused") == 1
    connections = {source["source"]: source["connection"] for source in counters()}
    assert connections["mute"] == {"online": False, "failures": 0}
    assert connections["late"]["online"]
    assert connections["late"]["failures"] > 1


def test_a_camera_that_freezes_times_out_and_its_objects_are_gone(site):
    clip = ffmpeg(
        "-loop", 1, "-i", picture(colour=(255, 0, 0)), "-t", 1, "-g", 10, "-pix_fmt", "yuv420p", "red.mp4"
    )
    server, url = site.camera(clip)
    watcher = site.watch("-m", spot_model(), url, "--events", "--timeout", 2, "--gone-after", 0.5)
    watcher.wait_for(watcher.lines)
    server.send_signal(signal.SIGSTOP)
    watcher.wait_for(
        lambda: "nothing came for 2 s" in watcher.log() and watcher.lines()[-1]["event"] == "gone"
    )
    server.send_signal(signal.SIGCONT)
    watcher.wait_for(lambda: watcher.lines()[-1]["event"] == "appeared")


@pytest.mark.parametrize("kind", ["rtsp", "hls"])
def test_a_frozen_server_is_noticed_after_one_timeout_and_not_two(site, kind):
    if kind == "rtsp":
        server, url = site.camera(visits())
    else:
        command = ["ffmpeg", "-v", "error", "-re", "-stream_loop", -1, "-i", visits(), "-c", "copy"]
        site.start("ffmpeg.log", *command, "-hls_time", 0.4, "-hls_list_size", 3, "live.m3u8")
        server = site.start(
            "http.log", sys.executable, "-m", "http.server", "-b", "127.0.0.1", port := free_port()
        )
        url = f"http://127.0.0.1:{port}/live.m3u8"
    watcher = site.watch("-m", spot_model(), url, "--timeout", 4)
    watcher.wait_for(lambda: len(watcher.lines()) > 5)
    server.send_signal(signal.SIGSTOP)
    frozen_at = time.monotonic()
    watcher.wait_for(lambda: "nothing came for 4 s" in watcher.log())
    assert time.monotonic() - frozen_at < 2 * 4 - 0.5


@pytest.mark.parametrize("threads", [0, 1], ids=["beside its decoder", "in turns with it"])
def test_a_slow_model_gets_fresh_pictures(site, threads):
    url = site.camera(footage("fast.mp4", lambda _: [], 100, rate=100))[1]
    watcher = site.watch("-m", spot_model(ballast=3), url, "--serve", 0, "--threads", threads)
    watcher.wait_for(lambda: len(watcher.lines()) >= 15)
    age, inference = (watcher.metric(f"{name}_seconds_sum") for name in ("frame_age", "inference"))
    watcher.stop()
    # With a queue, each picture would wait for all those before it.
    assert age < 2 * inference + 3
    assert counters()[0]["dropped"] > 0


@pytest.mark.parametrize("typed", [PASSWORD, urllib.parse.quote(PASSWORD, safe=""), "${CAMERA_PASSWORD}"])
def test_a_password_with_reserved_characters_works_and_shows_nowhere(site, typed):
    port = free_port()
    site.rtsp_server(port, ("admin", PASSWORD))
    site.publish(visits(), f"rtsp://127.0.0.1:{port}/live")
    right, wrong = (f"rtsp://admin:{password}@127.0.0.1:{port}/live" for password in (typed, "not" + typed))
    options = ["-v", "--events", "--serve", 0, "-o", "saved/"]
    watcher = site.watch("-m", spot_model(), right, wrong + "?pwd=rd%231", *options, CAMERA_PASSWORD=PASSWORD)
    watcher.wait_for(lambda: watcher.lines() and "login was refused" in watcher.log())
    served = b"".join(watcher.get(path)[1] for path in ("metrics", "status", "healthz")).decode()
    stats = json.dumps(watcher.stop())
    assert watcher.lines()[0]["source"] == f"rtsp://127.0.0.1:{port}/live"
    everything = served + stats + watcher.log() + str(watcher.lines()) + str(list(Path("saved").iterdir()))
    assert not [part for part in ("admin", "rd#1", "rd%231", "p@ss", "p%40ss") if part in everything]


@pytest.mark.parametrize(
    ("arguments", "cure"),
    [
        (["rtsp://admin:${UNSET}@127.0.0.1/live"], "UNSET is not set"),
        (["rtsp://admin:hunter2/live"], "host or port is wrong"),
        (["rtsp://admin:554/hunter2@127.0.0.1/live"], "unclear where its password ends"),
        (["ftp://admin:hunter2@127.0.0.1/live"], "reads rtsp"),
        (["rtsp://admin:hunter2@127.0.0.1/live", "--max-backoff", "0"], "more than 0"),
        (["picture.png", "--fps", "rtsp://admin:hunter2@127.0.0.1/live"], "expected a number"),
        (["picture.png", "-o", "ftp://admin:hunter2@127.0.0.1/"], "sends to mqtt"),
        (["admin:hunter2@127.0.0.1/live", "--max-backoff", "0"], "start it with rtsp://"),
        (["rtsp//admin:hunter2@127.0.0.1/live"], "start it with rtsp://"),
        (["127.0.0.1/live?pwd=hunter2"], "start it with rtsp://"),
        (["picture.png", "-o", "box:hunter2@127.0.0.1"], "start it with mqtt://"),
        (["picture.png", "-o", "mqtt//box:hunter2@127.0.0.1/"], "start it with mqtt://"),
        (["/dev/video99?colour=red"], "size, rate and format"),
        (["picture.png", "--decoder", "magic"], "rkmpp"),
    ],
)
def test_what_can_never_work_is_told_at_once_without_the_password(arguments, cure):
    picture()
    error = error_of("run", "-m", colour_model(), *arguments, status=2)
    assert cure in error
    assert "hunter2" not in error


def test_a_login_without_a_scheme_is_a_file_only_if_there_is_one():
    assert run(colour_model(), picture("12:00@2x.png"))
    Path("etc").mkdir()
    Path("etc/run.toml").write_text('source = "admin:hunter2@127.0.0.1/live"\n')
    assert "hunter2" not in error_of("run", "-m", colour_model(), "--config", "etc/run.toml", status=2)


@pytest.mark.parametrize("source", ['source = "${CAM}"', '[[source]]\nurl = "${CAM}"'])
def test_a_url_from_a_variable_goes_by_the_variables_name(site, source):
    Path("site.toml").write_text(source)
    url = f"http://{web_camera(site)[1]}/hunter2"
    watcher = site.watch("-m", colour_model(), "--config", "site.toml", "--serve", 0, CAM=url)
    watcher.wait_for(lambda: "CAM: the server answered 404" in watcher.log())
    assert "hunter2" not in watcher.get("healthz")[1].decode() + json.dumps(watcher.stop()) + watcher.log()


def test_an_rtsp_server_gets_the_exact_password(site):
    server = site.enter_context(socket.create_server(("127.0.0.1", 0)))
    password = string.punctuation + "%41 é "
    url = f"rtsp://admin:${{SECRET}}@127.0.0.1:{server.getsockname()[1]}/live"
    site.watch("-m", colour_model(), url, SECRET=password)
    server.settimeout(60)
    with server.accept()[0] as caller:
        caller.recv(4096)
        caller.sendall(b'RTSP/1.0 401 No\r\nCSeq: 1\r\nWWW-Authenticate: Basic realm="camera"\r\n\r\n')
        assert b"Basic " + base64.b64encode(f"admin:{password}".encode()) + b"\r\n" in caller.recv(4096)


def test_a_list_cannot_name_a_stream():
    Path("cameras.txt").write_text("rtsp://admin:hunter2@127.0.0.1/live\n")
    assert "hunter2" not in error_of("run", "-m", colour_model(), "cameras.txt")


class WebCamera(SimpleHTTPRequestHandler):
    """Files, redirects, and at /mjpeg ten pictures behind a password."""

    def do_GET(self):
        self.server.requests.append(self.path)
        if self.path.startswith("/to/"):
            self.send_response(302)
            self.send_header("Location", self.path[4:])
            self.end_headers()
        elif self.path != "/mjpeg":
            super().do_GET()
        elif (
            self.headers["Authorization"]
            != "Basic " + base64.b64encode(f"admin:{PASSWORD}".encode()).decode()
        ):
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.send_header("Content-Length", "0")
            self.end_headers()
        else:
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=next")
            self.end_headers()
            Image.new("RGB", (64, 48), (0, 200, 0)).save(jpeg := io.BytesIO(), "JPEG")
            head = b"\r\n--next\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % jpeg.tell()
            for _ in range(10):
                self.wfile.write(head + jpeg.getvalue())
                time.sleep(0.1)

    def log_message(self, *_):
        pass


def web_camera(site, tls=None):
    server = ThreadingHTTPServer(("127.0.0.1", 0), WebCamera)
    server.requests = []
    return server, site.serve(server, tls)


def test_an_mjpeg_stream_is_called_again_when_it_ends(site):
    host = web_camera(site)[1]
    url = f"http://admin:{PASSWORD}@{host}/to//mjpeg"
    results = run(colour_model(), url, "--max-frames", 12, "--stats", "stats.json")
    assert {(result["source"], result["classes"][0]["class"]) for result in results} == {
        (f"http://{host}/to//mjpeg", 1)
    }
    assert results[-1]["time"] > 0.9  # By the clock, since such a stream has no timestamps.
    assert counters()[0]["connection"]["failures"] >= 1


def test_a_live_playlist_that_ends_is_an_outage_and_is_not_replayed(site):
    ffmpeg("-i", video(frames=30), "-g", 10, "-hls_time", 0.4, "-hls_list_size", 0, "ended.m3u8")
    Path("live.m3u8").write_text(Path("ended.m3u8").read_text().replace("#EXT-X-ENDLIST", ""))
    watcher = site.watch("-m", colour_model(), f"http://{web_camera(site)[1]}/live.m3u8")
    watcher.wait_for(watcher.lines)
    Path("ended.m3u8").replace("live.m3u8")
    watcher.wait_for(lambda: "in place of its stream" in watcher.log())
    assert watcher.stop()["sources"][0]["read"] <= 30


def test_https_needs_a_certificate_that_is_trusted(site, monkeypatch):
    url = f"https://{web_camera(site, certificate('camera'))[1]}/{picture()}"
    watcher = site.watch("-m", colour_model(), url)
    watcher.wait_for(lambda: "SSL_CERT_FILE" in watcher.log())
    monkeypatch.setenv("SSL_CERT_FILE", "camera.pem")
    assert len(run(colour_model(), url)) == 1
    playlist = ffmpeg("-i", video(), "-g", 10, "-hls_time", 0.4, "-hls_list_size", 0, "clip.m3u8")
    assert len(run(colour_model(), url.replace("picture.png", playlist))) == 20


def test_redirects_and_playlists_lead_to_no_other_server_or_file(site):
    host, (other_server, other) = web_camera(site)[1], web_camera(site)
    clip = Path(video("clip.ts")).resolve()
    for name, part in {"far": f"http://{other}/clip.ts", "local": f"file:{clip}"}.items():
        Path(f"{name}.m3u8").write_text(
            f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{part}\n#EXT-X-ENDLIST\n"
        )
    Path("joined").write_text("ffconcat version 1.0\nfile clip.ts\n")
    elsewhere = site.enter_context(socket.create_server(("127.0.0.1", 0)))
    redirecting = site.enter_context(socket.create_server(("127.0.0.1", 0)))
    paths = [f"to/http://{other}/clip.ts", "far.m3u8", "local.m3u8", "joined"]
    urls = [f"http://{host}/{path}" for path in paths] + [f"rtsp://127.0.0.1:{redirecting.getsockname()[1]}/"]
    watcher = site.watch("-m", colour_model(), *urls)

    redirecting.settimeout(60)
    with redirecting.accept()[0] as caller:
        caller.recv(4096)
        caller.sendall(
            b"RTSP/1.0 302 Moved\r\nCSeq: 1\r\nLocation: rtsp://127.0.0.1:%d/\r\n\r\n"
            % elsewhere.getsockname()[1]
        )
        watcher.wait_for(lambda: len(set(re.findall(r"warning: (\S+): ", watcher.log()))) == len(urls))
    assert f"{urls[-1]}: it leads to another address" in watcher.log()
    assert f"{urls[1]}: it leads to another server" in watcher.log()
    assert not watcher.lines()
    assert not other_server.requests
    elsewhere.setblocking(False)
    with pytest.raises(BlockingIOError):
        elsewhere.accept()


def test_a_v4l2_camera_may_be_plugged_in_late_and_again(site):
    camera = "v4l2:webcam?size=64x48&format=yuyv422"
    watcher = site.watch("-m", colour_model(), camera, LD_PRELOAD=preload("fake_v4l2"))
    watcher.wait_for(lambda: "no such device" in watcher.log())
    for channel, yuyv in {0: [81, 90, 81, 240], 2: [41, 240, 41, 110]}.items():
        Path("new").write_bytes(bytes(yuyv) * 65536)
        Path("new").replace("webcam")
        watcher.wait_for(lambda: any(line["classes"][0]["class"] == channel for line in watcher.lines()))  # noqa: B023
    watcher.stop()
    assert (watcher.lines()[0]["width"], watcher.lines()[0]["height"]) == (64, 48)


def test_hardware_that_is_absent_gives_way_to_software_with_a_warning():
    decoders = {each["name"]: each for each in json.loads(inferry("devices", "--json").stdout)["decoders"]}
    model, clip = colour_model(), video()
    for name in ("rkmpp", "jetson", "nvdec", "vaapi", "v4l2"):
        if decoders[name]["usable"]:
            continue
        assert "it needs" in decoders[name]["problem"]
        done = inferry("run", "-m", model, clip, "--decoder", name, "--stats", "stats.json")
        assert done.stderr.count(f"decoded in software, not by {name}") == 1
        assert done.stdout == inferry("run", "-m", model, clip).stdout
        assert counters()[0]["decoder"] == "software"


def test_hardware_that_fails_before_its_first_picture_loses_no_frame(site, monkeypatch):
    model, clip = colour_model(), video()
    wanted = inferry("run", "-m", model, clip).stdout
    url = f"http://{web_camera(site)[1]}/{clip}"
    monkeypatch.setenv("LD_PRELOAD", preload("fake_codecs"))
    assert "it is decoded by" in inferry("run", "-m", model, url, "--live", "--max-frames", 1).stderr
    assert "it is decoded by" in inferry("run", "-m", model, url).stderr
    for decoder in ("v4l2", "software"):
        done = inferry("run", "-m", model, clip, "--decoder", "v4l2", "--stats", "stats.json")
        assert (done.stdout, counters()[0]["decoder"]) == (wanted, decoder)
        monkeypatch.setenv("BREAK_AT", "3")
    assert "in software, not by v4l2: Input/output error" in done.stderr


def footprint(process):
    status = dict(line.split(":") for line in Path(f"/proc/{process.pid}/status").read_text().splitlines())
    return (
        int(status["VmRSS"].split()[0]),
        int(status["Threads"]),
        len(list(Path(f"/proc/{process.pid}/fd").iterdir())),
    )


@pytest.mark.parametrize("peer", ["refuses", "has no such stream", "has no such file"])
def test_failed_reconnects_leave_nothing_behind(site, peer):
    port = free_port()
    if peer == "has no such stream":
        site.rtsp_server(port)
    url = (
        f"http://{web_camera(site)[1]}/none"
        if peer == "has no such file"
        else f"rtsp://127.0.0.1:{port}/none"
    )
    watcher = site.watch("-m", colour_model(), url, "--max-backoff", "1ms", "--serve", 0)

    def after(failures):
        watcher.wait_for(lambda: watcher.metric("source_failures_total") >= failures)
        return np.min([(footprint(watcher.process), time.sleep(0.005))[0] for _ in range(30)], axis=0)

    before = after(100)
    kilobytes, threads, descriptors = after(watcher.metric("source_failures_total") + 500) - before
    assert kilobytes < 500
    assert threads <= 0
    assert descriptors <= 1  # The socket of an attempt that is under way.
