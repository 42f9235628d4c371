"""Watches the memory of a camera run that has everything on, and fails unless it stays flat.

Two RTSP cameras show objects that come and go every few seconds. One is blurred, so its clips are encoded. Meanwhile
the page is read, and the run file is changed. The first third of the time is for the buffers to fill.
"""

import argparse
import json
import os
import shutil
import socket
import statistics
import subprocess
import tempfile
import threading
import time
import urllib.request
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np

from common import BUILD, ROOT, save_model

MOST_GROWTH = 0.02  # From the second third to the last.
MEASURES = ("MB", "threads", "open files")

RUN_FILE = """
model = "spots.onnx"
head = "end2end"
resize = "stretch"
labels = ["red", "green", "blue"]
events = true
gone_after = 0.5
appear_after = 0.1
motion = true
motion_mask = [0.9, 0, 1, 0.1]
tile = "384x360"
line.door = [0, {door}, 1, {door}]
zone.yard = {{points = [0, 0.4, 1, 0.8], max_dwell = 0.3, max_occupancy = 1}}
totals = "totals"
clips = "clips"
clip_before = 0.3
clip_after = 0.3
keep_for = "10s"
serve = "127.0.0.1:{page}"
sink = ["events.jsonl", "events.csv", "snapshots/", "drawn.mp4", "crops:crops/", "yolo:yolo/", "coco:coco.json",
        "mqtt://127.0.0.1:{broker}?home_assistant", "http://127.0.0.1:{hook}/", "rtsp://127.0.0.1:{rtsp}/drawn"]
source = [{{name = "plain", url = "rtsp://127.0.0.1:{rtsp}/yard"}},
          {{name = "blurred", url = "rtsp://127.0.0.1:{rtsp}/yard", blur = ["red"]}}]
"""


def save_spot_model() -> None:
    """For each channel, a box around what is lit; its score is the brightness."""
    steps = [", ".join(map(str, order)) for order in (range(1, 65), range(64, 0, -1))]
    edges = "".join(
        f"""peak{axis} = ReduceMax<axes = [{axis}], keepdims = 0>(x)  lit{axis} = Round(peak{axis})
            up{axis} = Mul(lit{axis}, rising)  end{axis} = ReduceMax<axes = [2]>(up{axis})
            down{axis} = Mul(lit{axis}, falling)  rest{axis} = ReduceMax<axes = [2]>(down{axis})
            from{axis} = Sub(side, rest{axis})  start{axis} = Min(from{axis}, end{axis}) """
        for axis in (2, 3)
    )
    graph = f"""g (float[1,3,64,64] x) => (float[1,3,6] y)
        <float[64] rising = {{{steps[0]}}}, float[64] falling = {{{steps[1]}}}, float side = {{64}},
         float[1,3,1] class = {{0, 1, 2}}> {{ {edges}
        score = ReduceMax<axes = [2]>(peak2)  y = Concat<axis = 2>(start2, start3, end2, end3, score, class) }}"""
    save_model(Path("spots.onnx"), graph)


def save_footage() -> None:
    """Three squares go down side by side, and then nothing moves for a while."""
    frames = np.zeros((120, 360, 640, 3), np.uint8)
    for number, frame in enumerate(frames[:45]):
        for channel in range(3):
            frame[6 * number : 6 * number + 90, 60 + 210 * channel : 150 + 210 * channel, channel] = 230
    command = "ffmpeg -v error -f rawvideo -pix_fmt rgb24 -s 640x360 -r 25 -i - -g 25 -bf 0 -pix_fmt yuv420p"
    subprocess.run([*command.split(), "yard.mp4"], input=frames.tobytes(), check=True)


class Hook(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response_only(204)
        self.end_headers()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def start(stack: ExitStack, *command: object, port: int = 0) -> "subprocess.Popen[bytes]":
    """With a `port`, it returns once that takes connections."""
    with Path("log.txt").open("a") as log:
        words = [str(word) for word in command]
        process = stack.enter_context(
            subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        )
    stack.callback(process.kill)
    while port:
        if process.poll() is not None:
            raise SystemExit(Path("log.txt").read_text())
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                break
        time.sleep(0.1)
    return process


def start_site(stack: ExitStack) -> dict[str, int]:
    """The cameras, the broker and the webhook's server. Returns the run file's ports."""
    hook = stack.enter_context(HTTPServer(("127.0.0.1", 0), Hook))
    threading.Thread(target=hook.serve_forever).start()
    stack.callback(hook.shutdown)

    broker = free_port()
    Path("mosquitto.conf").write_text(f"listener {broker} 127.0.0.1\nallow_anonymous true\n")
    start(stack, shutil.which("mosquitto") or "/usr/sbin/mosquitto", "-c", "mosquitto.conf", port=broker)

    rtsp = free_port()
    settings = {"rtspAddress": f"127.0.0.1:{rtsp}", "rtspTransports": ["tcp"], "paths": {"all_others": {}}}
    Path("rtsp.yml").write_text(json.dumps(settings | dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False)))
    start(stack, ROOT / ".deps/servers/mediamtx", "rtsp.yml", port=rtsp)
    camera = "ffmpeg -v error -re -stream_loop -1 -i yard.mp4 -c copy -f rtsp -rtsp_transport tcp"
    start(stack, *camera.split(), f"rtsp://127.0.0.1:{rtsp}/yard")
    return {"hook": hook.server_port, "broker": broker, "rtsp": rtsp, "page": free_port()}


def read_page(port: int) -> None:
    def get(path: str) -> bytes:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://127.0.0.1:{port}/{path}", timeout=60) as reply:
            return bytes(reply.read())

    get("metrics")
    for source in json.loads(get("status"))["sources"]:
        if source["pictures"] > 0:
            get(f"pictures/{source['place']}.jpg")
    for event in json.loads(get("events"))[:1]:
        get(f"events/{event['number']}.jpg")


def measure(pid: int) -> tuple[float, ...]:
    """By `MEASURES`. Mapped files do not count as memory, since they come and go with the system's cache."""
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    files = len(list(Path(f"/proc/{pid}/fd").iterdir()))
    return int(status["RssAnon"].split()[0]) / 1024, int(status["Threads"]), files


def watch(seconds: int) -> list[tuple[float, ...]]:
    samples = []
    with ExitStack() as stack:
        ports = start_site(stack)
        Path("site.toml").write_text(RUN_FILE.format(door=0.5, **ports))
        arguments = "run --config site.toml --reload --max-backoff 1 --stats stats.json"
        run = start(stack, BUILD / "bin/inferry", *arguments.split(), port=ports["page"])
        for second in range(1, seconds + 1):
            time.sleep(1)
            read_page(ports["page"])
            if second % 7 == 0:
                Path("site.toml").write_text(RUN_FILE.format(door=0.5 + second % 2 / 20, **ports))
            samples.append(measure(run.pid))
        run.terminate()
        if run.wait() != 0:
            raise SystemExit(Path("log.txt").read_text())
    return samples


def work_done() -> dict[str, int]:
    stats = json.loads(Path("stats.json").read_text())
    events = [json.loads(line) for line in Path("events.jsonl").read_text().splitlines()]
    sent = {sink["sink"].partition(":")[0]: sink["sent"] for sink in stats["sinks"]}
    return {
        **{key: sum(source[key] for source in stats["sources"]) for key in ("processed", "still")},
        **{kind: sum(event["event"] == kind for event in events) for kind in ("crossed", "left", "crowded")},
        "clips": len({event["clip"] for event in events if "clip" in event}),
        "reloads": Path("log.txt").read_text().count("reloaded;"),
        **{f"sent by {scheme}": sent[scheme] for scheme in ("mqtt", "http", "rtsp")},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--seconds", type=int, default=600, help="with under 180, the buffers are still filling"
    )
    seconds = max(parser.parse_args().seconds, 15)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["INFERRY_CACHE_DIR"] = str(Path("cache").resolve())
        save_spot_model()
        save_footage()
        samples, work = watch(seconds), work_done()
    print(", ".join(f"{count} {name}" for name, count in work.items()))
    print(f"\n| Median of the | {' | '.join(MEASURES)} |\n|---|---|---|---|")
    thirds = []
    for place, name in enumerate(("first", "second", "last")):
        part = samples[place * seconds // 3 : (place + 1) * seconds // 3]
        thirds.append([statistics.median(column) for column in zip(*part, strict=True)])
        print(f"| {name} third | {' | '.join(f'{value:.1f}' for value in thirds[-1])} |")
    # Two open clips, or threads that save totals, are no growth.
    limits = thirds[1][0] * (1 + MOST_GROWTH), thirds[1][1] + 2, thirds[1][2] + 2
    faults = [
        f"{name} grew" for name, last, most in zip(MEASURES, thirds[2], limits, strict=True) if last > most
    ]
    if faults := faults + [f"no {name}" for name, count in work.items() if count == 0]:
        raise SystemExit("; ".join(faults))


if __name__ == "__main__":
    main()
