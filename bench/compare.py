"""Runs inferry and its peers in turn, several times, and prints medians, ranges and ratios."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import onnx

from common import BUILD, ROOT

T = TypeVar("T")
Command = list[str | Path]

INFERRY = BUILD / "bin/inferry"
PEER: Command = [ROOT / ".deps/peers/bin/python", ROOT / "bench/peer.py"]
FRAMES = 100

# Each file's model in Ultralytics, and its size for 16:9. Ultralytics cannot read YOLOv5's output.
MODELS = {
    "yolov8n": ("yolov8n", 384, 640),
    "yolo11n_320": ("yolo11n", 192, 320),
    "yolo26n": ("yolo26n", 384, 640),
    "yolov5n_fp16": None,
}


@dataclass
class Run:
    fps: float
    start: float
    megabytes: float


def output_of(command: Command) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def watch(command: Command) -> Run:
    """The rate is that between the tenth line and the last, so that it leaves out starting."""
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        assert process.stdout is not None
        arrivals = [time.perf_counter() for line in process.stdout if line.startswith(("{", "["))]
        usage = os.wait4(process.pid, 0)[2]
    if len(arrivals) != FRAMES:
        raise SystemExit(f"{command} gave {len(arrivals)} results for {FRAMES} frames")
    return Run((FRAMES - 10) / (arrivals[-1] - arrivals[9]), arrivals[0] - began, usage.ru_maxrss / 1024)


def interleaved(rounds: int, ways: dict[str, Callable[[], T]]) -> dict[str, list[T]]:
    results: dict[str, list[T]] = {name: [] for name in ways}
    for _ in range(rounds):
        for name, way in ways.items():
            results[name].append(way())
    return results


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):.3g} ({min(values):.3g} to {max(values):.3g})"


def ratio(title: str, over: list[float], under: list[float]) -> None:
    print(f"  {title}: {spread([a / b for a, b in zip(over, under, strict=True)])}", flush=True)


def bench(*arguments: str | Path) -> Any:
    return json.loads(output_of([INFERRY, "bench", "-q", "--json", *arguments]))


def head_tensors(model: Path) -> tuple[str, str]:
    """Of yolov8n: its six head maps; and its score maps with the features that its box branches read."""
    nodes = {node.name: node for node in onnx.load(model).graph.node}
    boxes, scores = (
        [nodes[f"/model.22/cv{branch}.{i}/cv{branch}.{i}.2/Conv"].output[0] for i in range(3)]
        for branch in (2, 3)
    )
    features = [nodes[f"/model.22/cv2.{i}/cv2.{i}.0/conv/Conv"].input[0] for i in range(3)]
    return ",".join(boxes + scores), ",".join(features + scores)


def compare_model(model: Path, video: Path, rounds: int) -> dict[str, float]:
    ours: Command = [INFERRY, "run", "-m", model, video]
    commands = {
        "inferry": ours,
        "inferry on OpenVINO": [*ours, "-r", "openvino"],
        "inferry as exported": [*ours, "--as-exported"],
    }
    if model.stem == "yolov8n":
        cut = [*ours, "--outputs", head_tensors(model)[0]]
        commands |= {"inferry, cut": cut, "inferry, cut and resized": [*cut, "--size", "640x384"]}
    for command in commands.values():
        output_of([*command, "-q", "--max-frames", "2"])  # It fills the cache.
    if shape := MODELS[model.stem]:
        exports = [
            line
            for line in output_of([*PEER, "export", model, *map(str, shape)]).splitlines()
            if line.startswith("/")
        ]
        commands["Ultralytics"] = [*PEER, "predict", model, video]
        for kind, path in zip(("ONNX", "OpenVINO"), exports, strict=True):
            commands[f"Ultralytics, resized {kind}"] = [*PEER, "predict", path, video]

    runs = interleaved(rounds, {name: partial(watch, command) for name, command in commands.items()})
    fps, start, memory = (
        {name: [getattr(run, key) for run in each] for name, each in runs.items()}
        for key in ("fps", "start", "megabytes")
    )
    print(f"\n{model.name}: frames a second; seconds to the first result; peak MB")
    for name in runs:
        print(
            f"  {name:<30} {spread(fps[name]):<22} {spread(start[name]):<24} {statistics.median(memory[name]):.0f}"
        )
    if shape:
        best = [
            max(pair)
            for pair in zip(
                fps["Ultralytics, resized ONNX"], fps["Ultralytics, resized OpenVINO"], strict=True
            )
        ]
        ratio("rate over Ultralytics' on the same file", fps["inferry"], fps["Ultralytics"])
        ratio("rate over its best export's", fps["inferry"], best)
        ratio("its start over ours", start["Ultralytics"], start["inferry"])
        ratio("its memory over ours", memory["Ultralytics"], memory["inferry"])
    return {name: statistics.median(values) for name, values in fps.items()}


def compare_stages(data: Path, video: Path, rounds: int) -> None:
    model = data / "models/yolov8n.onnx"
    sources = [data / "video/car-detection.mp4"] * 16
    bare: Command = ["--outputs", head_tensors(model)[1], "--shape", "images=1x3x384x640"]
    figures: dict[str, list[float]] = interleaved(
        rounds,
        {
            "OpenCV, ms": lambda: float(output_of([*PEER, "preprocess", video])),
            "inferry, ms": lambda: bench(
                "-m", model, video, "--as-exported", "--threads", "1", "--seconds", "4"
            )["stages_ms"]["preprocess"],
            "bare runtime, fps": lambda: bench("-m", model, *bare)["fps"],
            "16 sources, fps": lambda: bench("-m", model, *sources)["fps"],
        },
    )
    print("\nPreprocessing of a 1080p frame, and many sources")
    for name, values in figures.items():
        print(f"  {name:<30} {spread(values)}")
    ratio("OpenCV's time over ours", figures["OpenCV, ms"], figures["inferry, ms"])
    ratio("16 sources over the bare runtime", figures["16 sources, fps"], figures["bare runtime, fps"])


def accuracy(data: Path, model: Path, *options: str) -> float:
    labelled: Command = ["--coco", data / "coco/instances.json", data / "coco/images"]
    return float(
        json.loads(output_of([INFERRY, "eval", "-q", "--json", "-m", model, *labelled, *options]))["map50_95"]
    )


def compare_accuracy(data: Path, names: list[str]) -> None:
    print("\nmAP50-95 as exported, and specialised")
    for name in names:
        model = data / f"models/{name}.onnx"
        print(
            f"  {name:<30} {accuracy(data, model, '--as-exported'):.4f} {accuracy(data, model):.4f}",
            flush=True,
        )


def compare_int8(data: Path, video: Path, rounds: int) -> None:
    original, quantized = data / "models/yolov8n.onnx", Path("yolov8n_int8.onnx")
    output_of([INFERRY, "convert", "-q", "-m", original, "--to", "int8", "--calibrate", data / "coco/images"])
    print("\nyolov8n through `convert --to int8`: frames a second; mAP50-95")
    for runtime in ("onnxruntime", "openvino"):
        commands: dict[str, Command] = {
            kind: [INFERRY, "run", "-m", model, video, "-r", runtime]
            for kind, model in (("float", original), ("int8", quantized))
        }
        for command in commands.values():
            output_of([*command, "-q", "--max-frames", "2"])  # It fills the cache.
        runs = interleaved(rounds, {kind: partial(watch, command) for kind, command in commands.items()})
        fps = {kind: [run.fps for run in each] for kind, each in runs.items()}
        for kind, model in (("float", original), ("int8", quantized)):
            print(
                f"  {f'{kind} on {runtime}':<30} {spread(fps[kind]):<22} {accuracy(data, model, '-r', runtime):.4f}"
            )
        ratio("int8 over float", fps["int8"], fps["float"])


def draw(rates: dict[str, float], path: Path) -> None:
    rows = []
    for i, (name, rate) in enumerate(sorted(rates.items(), key=lambda item: -item[1])):
        length, top = round(380 * rate / max(rates.values())), 34 + 26 * i
        colour = "#2f6fde" if name.startswith("inferry") else "#9aa0a6"
        rows += [
            f'<text x="210" y="{top + 14}" text-anchor="end">{name}</text>',
            f'<rect x="218" y="{top}" width="{length}" height="19" fill="{colour}"/>',
            f'<text x="{224 + length}" y="{top + 14}">{rate:.1f}</text>',
        ]
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="650" height="{44 + 26 * len(rates)}" font-family="sans-serif" font-size="13">'
    title = '<rect width="100%" height="100%" fill="white"/><text x="218" y="20" font-weight="bold">yolov8n on 1080p H.264, frames a second</text>'
    path.write_text("\n".join([head, title, *rows, "</svg>\n"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of models/, video/ and coco/")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--only",
        nargs="+",
        default=[*MODELS, "stages", "accuracy", "int8"],
        help="models, stages, accuracy or int8",
    )
    arguments = parser.parse_args()
    data: Path = arguments.data.resolve()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ.update(
            INFERRY_CACHE_DIR=folder,
            YOLO_CONFIG_DIR=folder,
            YOLO_OFFLINE="true",
            YOLO_AUTOINSTALL="false",
            ORT_DISABLE_TELEMETRY="1",
            CI="true",
        )
        video = Path(folder) / "1080p.mp4"
        output_of(
            [
                "ffmpeg",
                "-v",
                "error",
                "-i",
                data / "video/dog_1080p.h265",
                "-vf",
                "loop=-1:50,setsar=1",
                "-frames:v",
                str(FRAMES),
                "-b:v",
                "4M",
                "-preset",
                "fast",
                video,
            ]
        )
        for name in (name for name in MODELS if name in arguments.only):
            rates = compare_model(data / f"models/{name}.onnx", video, arguments.rounds)
            if name == "yolov8n":
                draw(rates, BUILD / "bench/speed.svg")
        if "stages" in arguments.only:
            compare_stages(data, video, arguments.rounds)
        if "accuracy" in arguments.only:
            compare_accuracy(data, [*MODELS, "yolox_nano", "yolov8n_320_int8"])
        if "int8" in arguments.only:
            compare_int8(data, video, arguments.rounds)


if __name__ == "__main__":
    main()
