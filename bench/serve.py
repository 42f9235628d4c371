"""`inferry serve` against `inferry run`, `predict` and Ultralytics behind FastAPI; and under overload."""

import argparse
import http.client
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from PIL import Image

from common import BUILD, ROOT
from measuring import INFERRY, Command, interleaved, output_of, ratio, spread
from serve_load import LEFT, UNANSWERED, Load, Request, post

WARM_UP = 10
MAX_REQUESTS = 128  # The server's default.

PREDICT = """
import sys, time, inferry
model = inferry.Model(sys.argv[1])
for file in sys.argv[2:]:
    start = time.perf_counter()
    model.predict(file)
    print(time.perf_counter() - start)
"""


@contextmanager
def server(*command: str | Path) -> Iterator[tuple[int, int]]:
    """Gives its port, which is the command's last word, and its process."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([*command, str(port)], stdout=subprocess.DEVNULL) as process:
        try:
            while True:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                if process.poll() is not None:
                    raise SystemExit(f"{command} has ended")
                time.sleep(0.1)
            yield port, process.pid
        finally:
            process.terminate()


def rate_of(times: list[float]) -> float:
    return (len(times) - WARM_UP) / (times[-1] - times[WARM_UP - 1])


def called(command: Command, requests: list[Request], callers: int) -> Load:
    with server(*command) as (port, _):
        (load := Load(port, requests)).in_turn(callers, len(requests))
    if len(load.finished) != len(requests):
        raise SystemExit(f"{command} gave the statuses {list(load.seconds)}")
    return load


def rate_of_run(model: Path) -> float:
    with subprocess.Popen([INFERRY, "run", "-q", "-m", model, "pictures"], stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        return rate_of([time.perf_counter() for _ in process.stdout])


def milliseconds(seconds: list[float], percentile: int = 50) -> float:
    return 1e3 * sorted(seconds)[(len(seconds) - 1) * percentile // 100]


def report(load: Load) -> None:
    for status, seconds in sorted(load.seconds.items()):
        name = {LEFT: "left early", UNANSWERED: "UNANSWERED"}.get(status, status)
        print(
            f"  {name}: {len(seconds)}, median {milliseconds(seconds):.1f} ms, 99th percentile {milliseconds(seconds, 99):.1f} ms",
            flush=True,
        )


def counted_by(port: int) -> int:
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/metrics")
        metrics = connection.getresponse().read().decode()
    return sum(map(int, re.findall(r"^inferry_requests_total\S+ (\d+)", metrics, re.MULTILINE)))


def soak(command: Command, good: list[Request], capacity: float, duration: float) -> bool:
    """Twice the capacity in good requests, and as many that are bad."""
    jpeg = good[0].data.partition(b"\r\n\r\n")[2]
    bad = [
        Request(post(jpeg[:300])),
        Request(post(bytes(2_000_000))),
        Request(post(b"P6 30000 30000 255\n")),
        Request(post(jpeg, length=2**40)),
        Request(post(jpeg, "/v1/predict?conf=7")),
        Request(post(jpeg, "/v1/predict/absent")),
        Request(post(jpeg, headers="Origin: http://other.example\r\n")),
        Request(
            post(jpeg, "/v1/vision/detection", headers="Content-Type: multipart/form-data; boundary=edge\r\n")
        ),
        Request(post(b'{"inputs": [{"data": [' + b"0," * 20_000, "/v2/models/model/infer")),
        Request(post(jpeg, length=10**6), leaves=True),
        Request(post(jpeg, "/v1/predict?format=jpeg"), leaves=True),
    ]
    mixed = [each for i in range(len(good) * len(bad)) for each in (good[i % len(good)], bad[i % len(bad)])]
    # Each request that waits holds a thread and its body, so memory rightly grows until the queue is full.
    if duration < (shortest := 5 * MAX_REQUESTS / capacity):
        print(
            f"The queue fills for most of this soak, so memory will grow; give --soak {shortest:.0f} or more"
        )
    megabytes: list[int] = []
    with server(*command) as (port, process):

        def sample() -> None:
            if load.sent % max(round(capacity), 1) == 0:
                megabytes.append(
                    int(Path(f"/proc/{process}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
                    >> 20
                )

        Load(port, good).in_turn(1, 1)
        (load := Load(port, mixed)).at_rate(4 * capacity, duration, sample)
        time.sleep(2)
        counted = counted_by(port) - 1
    tenths = [
        statistics.median(megabytes[i * len(megabytes) // 10 : (i + 1) * len(megabytes) // 10])
        for i in range(10)
    ]
    print(f"{duration:.0f} s of overload and bad requests: {load.sent} sent, {counted} counted")
    report(load)
    print(f"  resident MB in each tenth: {tenths}; at most {max(megabytes)}", flush=True)
    return counted == load.sent and UNANSWERED not in load.seconds and tenths[-1] <= 1.05 * max(tenths[1:5])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of models/ and coco/")
    parser.add_argument("--model", default="yolov8n")
    parser.add_argument("--pictures", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--callers", type=int, default=4 * len(os.sched_getaffinity(0)))
    parser.add_argument("--overload", type=float, default=30, help="seconds at twice the capacity")
    parser.add_argument("--soak", type=float, default=600, help="seconds of overload and bad requests")
    parts = ["rate", "peer", "latency", "overload", "soak"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    data: Path = arguments.data.resolve()
    model = data / f"models/{arguments.model}.onnx"
    ours: Command = [INFERRY, "serve", "-q", "-m", model, "--name", "model", "--port"]
    peer: Command = [ROOT / ".deps/peers/bin/python", ROOT / "bench/serve_peer.py", model]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ.update(INFERRY_CACHE_DIR=folder, YOLO_CONFIG_DIR=folder, PYTHONPATH=str(BUILD / "python"))
        os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", ORT_DISABLE_TELEMETRY="1", CI="true")
        os.environ.pop("INFERRY_TOKEN", None)
        Path("pictures").mkdir()
        for number, photo in enumerate(sorted((data / "coco/images").glob("*.jpg"))[: arguments.pictures]):
            Image.open(photo).convert("RGB").resize((640, 480)).save(f"pictures/{number:04}.jpg", quality=90)
        files = sorted(Path("pictures").iterdir())
        requests = [Request(post(file.read_bytes())) for file in files]
        output_of([INFERRY, "run", "-q", "-m", model, files[0]])  # It fills the cache.

        ways = {"serve": lambda: rate_of(called(ours, requests, arguments.callers).finished)}
        if "rate" in arguments.only:
            ways["inferry run"] = lambda: rate_of_run(model)
        if "peer" in arguments.only:
            ways["Ultralytics behind FastAPI"] = lambda: rate_of(
                called(peer, requests, arguments.callers).finished
            )
        rates = interleaved(arguments.rounds, ways)
        print(f"{arguments.model}, pictures a second, with {arguments.callers} callers")
        for name, values in rates.items():
            print(f"  {name}: {spread(values)}")
            if name != "serve":
                ratio(f"serve over {name}", rates["serve"], values)
        capacity = statistics.median(rates["serve"])

        if "latency" in arguments.only:
            predict: Command = [sys.executable, "-c", PREDICT, model, *files]
            ways = {
                "predict": lambda: milliseconds(
                    [float(line) for line in output_of(predict).split()][WARM_UP:]
                ),
                "serve": lambda: milliseconds(called(ours, requests, 1).seconds[200][WARM_UP:]),
            }
            times = interleaved(arguments.rounds, ways)
            print("One caller, median milliseconds")
            for name, values in times.items():
                more = [one - other for one, other in zip(values, times["predict"], strict=True)]
                print(
                    f"  {name}: {spread(values)}" + f", over predict {spread(more)}" * (name != "predict"),
                    flush=True,
                )
        if "overload" in arguments.only:
            with server(*ours) as (port, _):
                Load(port, requests).in_turn(arguments.callers, WARM_UP)
                (load := Load(port, requests)).at_rate(2 * capacity, arguments.overload)
            print(f"Twice the capacity: {rate_of(load.finished):.3g} results a second")
            report(load)
        if "soak" in arguments.only and not soak(ours, requests, capacity, arguments.soak):
            raise SystemExit("memory has grown, or a request was lost")


if __name__ == "__main__":
    main()
