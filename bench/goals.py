"""The figures that inferry must reach on a processor. Each job measures its rows side by side, and yields them."""

import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from exports import FORMATS, Setting
from measuring import (
    PEER,
    Command,
    accuracy,
    bench,
    figures,
    interleaved,
    output_of,
    print_ratio,
    race,
    ratios,
    settle,
    spread,
    tolerated,
)

# The least gain over the faster of ONNX Runtime and OpenVINO.
ALONE = {"yolov8n": 1.5, "yolo11n_320": 1.2, "yolo26n": 1.2, "yolov5n_fp16": 1.2, "resnet18": 1.2}
WITH_PARTS = {"segment": "yolov8n-seg_320", "pose": "yolo11n-pose_int8"}


@dataclass
class Row:
    title: str
    values: list[float]
    must: float
    is_most: bool = False
    applies: bool = True

    def verdict(self) -> str:
        if not self.values:
            return "NO FIGURE"
        median = statistics.median(self.values)
        holds = median <= self.must if self.is_most else median >= self.must
        return "does not apply" if not self.applies else "holds" if holds else "MISSED"

    def __str__(self) -> str:
        figure = spread(self.values) if len(self.values) > 1 else "".join(f"{v:.3g}" for v in self.values)
        must = f"must be {'<=' if self.is_most else '>='} {self.must:g}"
        return f"{self.title:<72} {figure:<24} {must:<17} {self.verdict()}"


def alone(setting: Setting, name: str) -> Iterator[Row]:
    def on_runtime(runtime: str) -> float:
        options = ["-r", runtime, "--strict", "--precision", "float32", "--threads", "1", "--workers", "1"]
        report = bench("-m", setting.graph(name)[0], *options, "--seconds", str(setting.seconds))
        return float(report["latency_ms"]["p50"])

    def on_ncnn() -> float:
        arguments: Command = [setting.graph_for_ncnn(name), setting.graph(name)[1], str(setting.seconds)]
        return float(output_of([*PEER, "time_ncnn", *arguments]))

    ways: dict[str, Callable[[], float]] = {
        runtime: partial(on_runtime, runtime) for runtime in ("builtin", "onnxruntime", "openvino")
    }
    times = interleaved(setting.rounds, ways | {"ncnn": on_ncnn})
    for runtime, values in times.items():
        print(f"  {runtime:<34} {spread(values)} ms")
    rates = {runtime: [1 / value for value in values] for runtime, values in times.items()}
    print_ratio("builtin's rate over ncnn's", ratios(rates, "builtin", "ncnn"))
    yield Row(
        f"{name} alone, one thread, float32, over ONNX Runtime or OpenVINO",
        ratios(rates, "builtin", "onnxruntime", "openvino"),
        ALONE[name],
    )


def on_file(setting: Setting) -> Iterator[Row]:
    model = setting.model("yolov8n")
    commands = {"inferry": partial(setting.ours, model), "Ultralytics": partial(setting.theirs, model)}
    runs = race(setting.rounds, setting.frames, commands)
    yield Row("1080p to JSON lines, over Ultralytics on the same file", ratios(figures(runs), *commands), 3.5)
    yield Row(
        "Peak memory, over Ultralytics'", ratios(figures(runs, "megabytes"), *commands), 0.3, is_most=True
    )


def precision(setting: Setting) -> Iterator[Row]:
    def export(kind: str) -> Command:
        return setting.theirs(setting.export("yolov8n", kind))

    exports = {f"Ultralytics, {kind} export": partial(export, kind) for kind in FORMATS}
    ours = partial(setting.ours, setting.model("yolov8n"), "--precision", "auto")
    rates = figures(race(setting.rounds, setting.frames, {"inferry": ours, **exports}))
    # OpenVINO's is the one with fewer bits, so without it there is no figure.
    rivals = [name for name in exports if name in rates or "OpenVINO" in name]
    yield Row(
        "The same with --precision auto, over Ultralytics' best export",
        ratios(rates, "inferry", *rivals),
        1.3,
    )


def int8(setting: Setting) -> Iterator[Row]:
    commands = {
        "8 bits": lambda: setting.ours(setting.int8("yolov8n")),
        "float32": lambda: setting.ours(setting.model("yolov8n")),
    }
    rates = figures(race(setting.rounds, setting.frames, commands))
    flags = Path("/proc/cpuinfo").read_text()
    has_dot_products = "vnni" in flags or "asimddp" in flags
    yield Row(
        "8 bits over our float32, where there is VNNI",
        ratios(rates, *commands),
        1.6,
        applies=has_dot_products,
    )


def with_parts(setting: Setting, task: str) -> Iterator[Row]:
    model = setting.model(WITH_PARTS[task])
    commands = {"inferry": partial(setting.ours, model), "Ultralytics": partial(setting.theirs, model, task)}
    rates = figures(race(setting.rounds, setting.frames, commands))
    yield Row(f"{model.stem}, over Ultralytics on the same file", ratios(rates, *commands), 3)


def mean_precision(setting: Setting) -> Iterator[Row]:
    ways = {
        "ONNX Runtime": ["-r", "onnxruntime", "--strict", "--precision", "float32"],
        "builtin": ["-r", "builtin", "--strict"],
        "--precision auto": ["--precision", "auto"],
    }
    found = {}
    for name, options in ways.items():
        with tolerated(name):
            model = setting.model("yolov8n")
            if "auto" in options:  # So that the runtimes are timed before the first labelled picture.
                settle(setting.ours(model, *options))
            found[name] = accuracy(setting.data, model, *options)
            print(f"  {name:<34} {found[name]:.5f}", flush=True)
    for name, most in (("builtin", 0.001), ("--precision auto", 0.005)):
        distance = (
            [abs(found[name] - found["ONNX Runtime"])] if {name, "ONNX Runtime"} <= found.keys() else []
        )
        yield Row(f"mAP50-95 of {name}, from ONNX Runtime's in float32", distance, most, is_most=True)


JOBS: dict[str, Callable[[Setting], Iterator[Row]]] = {
    **{f"alone-{name}": partial(alone, name=name) for name in ALONE},
    "file": on_file,
    "precision": precision,
    "int8": int8,
    **{task: partial(with_parts, task=task) for task in WITH_PARTS},
    "map": mean_precision,
}


def prepare(setting: Setting) -> None:
    steps: list[Callable[[], object]] = [setting.video, partial(setting.int8, "yolov8n")]
    steps += [partial(setting.graph_for_ncnn, name) for name in ALONE]
    steps += [partial(setting.export, "yolov8n", kind) for kind in FORMATS]
    for step in steps:
        with tolerated("left out"):
            step()
