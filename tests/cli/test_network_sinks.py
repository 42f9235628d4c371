"""MQTT, RTSP and the live view."""

import io
import json
import os
import re
import select
import signal
import socket
import time
import urllib.parse
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from helpers import ROOT, call, colour_model, error_of, inferry, picture, video
from servers import (  # noqa: F401
    PASSWORD,
    certificate,
    footage,
    free_port,
    is_listening,
    site_fixture,
    spot_model,
    text_of,
    visits,
    wait_for,
)

HOSTILE = '<img src=x onerror="document.title=1">/+#\\ 门'
QUICK = ["--events", "--appear-after", 0.2, "--gone-after", 0.4]


def sinks():
    return json.loads(Path("stats.json").read_text())["sinks"]


def test_events_wait_for_a_restarted_broker_and_a_crash_leaves_the_last_will(site):
    port = free_port()
    broker = site.broker(port, "allow_anonymous true\npersistence true\npersistence_location ./")
    session = ["-c", "-i", "listener", "-q", 1]  # The broker keeps its messages while it is away.
    messages = site.subscribe(port, *session)
    Path("site.toml").write_text(f'[[source]]\nname = "front door"\nurl = "{site.camera(visits())[1]}"\n')
    watcher = site.watch(
        "-m", spot_model(), "--config", "site.toml", *QUICK, "-o", "-", "-o", f"mqtt://127.0.0.1:{port}"
    )
    watcher.wait_for(lambda: len(messages("inferry/front_door/events")) >= 2)
    assert messages("inferry/status") == [b"online"]
    assert messages("inferry/front_door/status")[-1] == b"online"
    assert messages("inferry/front_door/occupancy/red")[:3] == [b"OFF", b"ON", b"OFF"]
    assert Image.open(io.BytesIO(messages("inferry/front_door/snapshot")[0])).size == (128, 128)

    broker.terminate()
    broker.wait()
    count = len(watcher.lines())
    watcher.wait_for(lambda: len(watcher.lines()) >= count + 2)
    told = watcher.lines()
    site.broker(port, "allow_anonymous true\npersistence true\npersistence_location ./")
    watcher.wait_for(
        lambda: all(event in map(json.loads, messages("inferry/front_door/events")) for event in told)
    )
    assert messages("inferry/status")[-1] == b"online"
    watcher.process.kill()
    wait_for(lambda: messages("inferry/status")[-1] == b"offline")


def test_every_result_of_a_file_reaches_a_broker_with_login_and_tls(site, monkeypatch):
    port, (authority, key), client = free_port(), certificate("broker"), certificate("client")
    call("mosquitto_passwd", "-b", "-c", "passwords", "box", PASSWORD)
    site.broker(
        port,
        f"password_file passwords\ncertfile {authority}\nkeyfile {key}\ncafile {client[0]}\nrequire_certificate true",
    )
    messages = site.subscribe(
        port,
        "-u",
        "box",
        "-P",
        PASSWORD,
        "--cafile",
        authority,
        "--cert",
        client[0],
        "--key",
        client[1],
        "--insecure",
    )
    monkeypatch.setenv("BROKER_PASSWORD", PASSWORD)
    model, clip = colour_model(), video(frames=100)

    def send(password="${BROKER_PASSWORD}", trusted=f'ca_file = "../{authority}"', status=0):
        Path("site").mkdir(exist_ok=True)
        sink = f'url = "mqtts://box:{password}@127.0.0.1:{port}/home/yard"\ncert_file = "../{client[0]}"\nkey_file = "../{client[1]}"'
        Path("site/run.toml").write_text(f"[[sink]]\n{sink}\n{trusted}\n")
        done = inferry(
            "run",
            "-v",
            "-m",
            model,
            clip,
            "--config",
            "site/run.toml",
            "--stats",
            "stats.json",
            status=status,
        )
        assert not done.stdout
        assert "rd#1" not in done.stderr + Path("stats.json").read_text()
        return done.stderr, sinks()[0]["sent"], sinks()[0]["missed"]

    log, *counts = send(password="wrong", status=1)
    assert ("login was refused" in log, counts) == (True, [0, 100])
    log, *counts = send(trusted="", status=1)
    assert ("TLS failed" in log, counts) == (True, [0, 100])
    assert send()[1:] == send(password=PASSWORD)[1:] == (100, 0)
    wait_for(lambda: messages("home/yard/status") == [b"online", b"offline"] * 2)
    assert [json.loads(line)["frame"] for line in messages("home/yard/clip_mp4/results")] == [*range(100)] * 2


def test_home_assistant_discovers_a_sensor_for_each_class_and_a_snapshot(site):
    site.broker(port := free_port())
    messages = site.subscribe(port)
    Path("site.toml").write_text(f'[[source]]\nname = {json.dumps(HOSTILE)}\npath = "{visits()}"\n')
    model, url = spot_model((HOSTILE, "traffic light", "blue")), f"mqtt://127.0.0.1:{port}?home_assistant"
    assert "--events" in error_of("run", "-m", model, "--config", "site.toml", "-o", url, status=2)
    inferry("run", "-m", model, "--config", "site.toml", "--classes", "0,1", *QUICK, "-o", url)
    wait_for(lambda: b"offline" in messages("inferry/status"))

    late = site.subscribe(port)  # It gets only what is retained.
    wait_for(lambda: len(late()) == 9)
    configs = {topic: json.loads(payload) for topic, payload in late() if topic.startswith("homeassistant/")}
    assert sorted(config["name"] for config in configs.values()) == [HOSTILE, "snapshot", "traffic light"]
    for topic, config in configs.items():
        component, name = re.fullmatch(
            r"homeassistant/(binary_sensor|image)/([\w-]+)/config", topic, re.ASCII
        ).groups()
        assert (config["unique_id"], config["device"]["name"]) == (name, HOSTILE)
        assert [late(each["topic"]) for each in config["availability"]] == [[b"offline"]] * 2
        if component == "image":
            assert Image.open(io.BytesIO(late(config["image_topic"])[0])).format == "JPEG"
        else:
            assert (config["device_class"], late(config["state_topic"])) == ("occupancy", [b"OFF"])


def test_peers_that_are_silent_or_absent_stall_nothing_and_their_losses_are_counted(site):
    silent = site.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
    urls = [f"{scheme}://127.0.0.1:{port}/x" for scheme in ("mqtt", "rtsp") for port in (silent, free_port())]
    outputs = [word for url in ["-", *urls] for word in ("-o", url)]
    clip = video(frames=1500, size="16x16")
    os.mkfifo("feed")  # It keeps the run going.
    watcher = site.watch("-m", colour_model(), clip, "feed", *outputs, "--serve", 0)
    watcher.wait_for(lambda: len(watcher.lines()) == 1500)
    assert watcher.metric("sink_missed_total") >= 2 * 500 + 2 * 1490
    counted = [
        (sink["sent"], sink["missed"]) for sink in watcher.stop()["sinks"] if "feed" not in sink["sink"]
    ]
    assert counted == [(0, 1500)] * 4


@pytest.mark.parametrize("scheme", ["mqtt", "rtsp"])
def test_results_of_a_file_that_reach_no_peer_fail_the_run(scheme):
    url = f"{scheme}://127.0.0.1:{free_port()}/x"
    assert f"{url}: it missed 30 of 30" in error_of("run", "-m", colour_model(), video(frames=30), "-o", url)
    inferry("run", "-m", "model.onnx", "clip.mp4", "--live", "--max-frames", 2, "-o", url)


def test_sinks_that_differ_only_in_a_secret_are_counted_apart():
    url = f"rtsp://127.0.0.1:{free_port()}/live/Zq8xT1vW2kP"
    outputs = ["-o", url + "a", "-o", url + "b"]
    inferry("run", "-m", colour_model(), video(frames=2), "--live", *outputs, "--stats", "stats.json")
    assert [sink["sink"].rpartition("/")[2] for sink in sinks()] == ["***", "***-2"]


def test_a_file_waits_for_peers_that_are_slower_than_the_model(site):
    broker = site.broker(port := free_port())
    site.rtsp_server(server := free_port())
    outputs = ["-o", f"mqtt://127.0.0.1:{port}", "-o", f"rtsp://127.0.0.1:{server}/boxes", "-o", "-"]
    model, clip = colour_model(), video(frames=2500, size="16x16")
    watcher = site.watch("-m", model, clip, *outputs)
    watcher.wait_for(lambda: len(text_of("out.jsonl")) > 50_000)
    broker.send_signal(signal.SIGSTOP)
    time.sleep(2)
    broker.send_signal(signal.SIGCONT)
    assert watcher.process.wait(timeout=120) == 0
    assert [(sink["sent"], sink["missed"]) for sink in sinks()] == [(2500, 0)] * 2


def test_annotated_video_is_published_and_again_after_the_server_was_away(site):
    clip = footage("green.mp4", lambda _: [(2, 1, 0.4, 0.4)], 25)
    port = free_port()
    watcher = site.watch(
        "-m", spot_model(), site.camera(clip)[1], "-o", f"rtsp://127.0.0.1:{port}/boxes", "--serve", 0
    )
    for _ in range(2):
        watcher.wait_for(lambda: watcher.metric("sink_missed_total") > 0 == watcher.metric("sink_up"))
        server = site.rtsp_server(port)
        watcher.wait_for(lambda: watcher.metric("sink_up") == 1)
        call(
            # MPEG-4, which stands in for H.264, is grey until a key frame comes.
            *["ffmpeg", "-v", "error", "-y", "-rtsp_transport", "tcp", "-skip_frame", "nokey", "-i"],
            f"rtsp://127.0.0.1:{port}/boxes",
            "-frames:v",
            1,
            "seen.png",
        )
        seen = np.asarray(Image.open("seen.png"))
        assert seen[68, 68, 2] > 200 > 50 > seen[68, 68, 0]
        assert seen[..., :2].max() > 150  # Only the box and its label have any red or green.
        server.kill()
    assert watcher.stop()["sinks"][0]["sent"] > 0


def two_cameras(site, *options, **environment):
    server, url = site.camera(footage("still.mp4", lambda _: [(0, 1, 0.4, 0.4)], 25))
    Path("site.toml").write_text(
        f'[[source]]\nname = {json.dumps(HOSTILE)}\nurl = "{url}"\n[[source]]\nurl = "rtsp://127.0.0.1:{free_port()}/none"\n'
    )
    model = spot_model((HOSTILE, "green", "blue"))
    watcher = site.watch("-m", model, "--config", "site.toml", *QUICK, "--serve", 0, *options, **environment)
    watcher.wait_for(watcher.lines)
    return server, watcher


def test_the_live_view_tells_states_and_metrics_and_encodes_only_what_is_asked_for(site):
    server, watcher = two_cameras(site)
    site.enter_context(
        socket.create_connection(("127.0.0.1", urllib.parse.urlparse(watcher.url()).port))
    ).send(b"GET /")
    assert watcher.url().startswith("http://127.0.0.1:")
    status, health = watcher.get("healthz")
    assert (status, json.loads(health)["status"]) == (200, "degraded")
    assert [(each["source"][:4], each["state"]) for each in json.loads(health)["sources"]] == [
        ("<img", "online"),
        ("rtsp", "offline"),
    ]
    watcher.wait_for(lambda: json.loads(watcher.get("status")[1])["sources"][0]["fps"] > 0)

    assert watcher.metric("view_pictures_total") == 0
    assert Image.open(io.BytesIO(watcher.get("pictures/0.jpg")[1])).size == (128, 128)
    assert watcher.metric("view_pictures_total") == 1
    assert [
        watcher.get(path)[0] for path in ("", "pictures/1.jpg", "pictures/2.jpg", "pictures/.jpg", "x")
    ] == [200] + [404] * 4
    assert watcher.get("status", Host="rebound.example")[0] == 403

    metrics = watcher.get("metrics")[1].decode()
    label = r'\w+="(?:[^"\\\n]|\\["\\n])*"'
    assert all(
        re.fullmatch(rf"# .*|inferry_\w+{{{label}(,{label})*}} [\d.e+-]+", line)
        for line in metrics.splitlines()
    )
    escaped = json.dumps(HOSTILE, ensure_ascii=False)
    assert f"inferry_objects_total{{source={escaped},label={escaped}}} 1\n" in metrics
    buckets = [
        int(line.split()[-1])
        for line in metrics.splitlines()
        if line.startswith('inferry_frame_age_seconds_bucket{source="<')
    ]
    assert buckets == sorted(buckets)
    assert f"inferry_frame_age_seconds_count{{source={escaped}}} {buckets[-1]}\n" in metrics

    server.kill()
    watcher.wait_for(lambda: watcher.get("healthz")[0] == 503)
    watcher.stop()


def test_a_token_guards_every_route_and_is_needed_beyond_loopback(site):
    assert "INFERRY_TOKEN" in error_of(
        "run", "-m", colour_model(), picture(), "--serve", "0.0.0.0:0", status=2
    )
    watcher = site.watch(
        "-m", "model.onnx", video(frames=2000), "--live", "--serve", 0, INFERRY_TOKEN="s3+cr/et="
    )
    for path in ("", "status", "metrics", "healthz", "pictures/0.jpg", "status?token=", "status?token=s3"):
        assert watcher.get(path)[0] == watcher.get(path, Authorization="Bearer s3+cr/et=s3+cr/et=")[0] == 401
    assert watcher.get("metrics", Authorization="Bearer s3+cr/et=", Host="board.example")[0] == 200
    assert watcher.get("?token=s3+cr/et=")[0] == watcher.get("?token=s3%2Bcr%2Fet%3D")[0] == 200
    assert "s3" not in watcher.log()


def test_the_first_answer_of_the_live_view_knows_every_sink(site):
    os.mkfifo("feed")  # It keeps the run going.
    os.mkfifo("slow.jsonl")  # Until it is read, the next sink cannot open.
    port, sink = free_port(), f"rtsp://127.0.0.1:{free_port()}/boxes"
    watcher = site.watch("-m", colour_model(), "feed", "-o", "slow.jsonl", "-o", sink, "--serve", port)
    watcher.wait_for(lambda: is_listening(port))
    visitor = site.enter_context(socket.create_connection(("127.0.0.1", port), timeout=60))
    visitor.send(b"GET /metrics HTTP/1.0\r\n\r\n")
    select.select([visitor], [], [], 0.5)  # Time for an answer that comes too soon.
    site.start("slow.log", "cat", "slow.jsonl")
    assert f'inferry_sink_up{{sink="{sink}"}} 0\n' in site.enter_context(visitor.makefile()).read()


def test_a_port_that_is_taken_leaves_old_results_alone(site):
    port = site.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
    Path("old.jsonl").write_text("{}\n")
    assert "in use" in error_of("run", "-m", colour_model(), picture(), "-o", "old.jsonl", "--serve", port)
    assert Path("old.jsonl").read_text() == "{}\n"


@pytest.mark.slow
def test_a_browser_shows_the_picture_and_keeps_names_as_text(site):
    watcher = two_cameras(site, "--token", "${SECRET}", SECRET="secret")[1]
    page = call(
        *[
            "chromium",
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--no-proxy-server",
            "--user-data-dir=profile",
        ],
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        *["--virtual-time-budget=3000", "--dump-dom", watcher.url() + "?token=secret"],
    ).stdout
    assert "<title>inferry</title>" in page
    assert "<h2>&lt;img src=x" in page
    assert page.count('src="blob:') == 1


def test_the_example_run_file_runs(site):
    example = (ROOT / "examples/cameras/cameras.toml").read_text()
    port, broker = free_port(), free_port()
    site.rtsp_server(port)
    site.broker(broker)
    site.publish(visits(), f"rtsp://127.0.0.1:{port}/live")
    messages = site.subscribe(broker)
    example = re.sub(r'@[\w.]+\.example[^"]*"\n(?=home)', f'@127.0.0.1:{broker}"\n', example)
    example = re.sub(r'@[\w.]+\.example[^"]*"', f'@127.0.0.1:{port}/live"', example).replace(
        "/var/lib/inferry/", ""
    )
    assert ".example" not in re.sub("#.*", "", example)
    Path("cameras.toml").write_text(example)
    passwords = dict.fromkeys(["GATE_PASSWORD", "YARD_PASSWORD", "MQTT_PASSWORD"], PASSWORD)
    watcher = site.watch(
        "--config", "cameras.toml", "-m", spot_model(("person", "car", "dog")), "--serve", 0, **passwords
    )
    watcher.wait_for(lambda: messages("inferry/gate/events"))
    assert Path(json.loads(messages("inferry/gate/events")[0])["picture"]).is_file()
