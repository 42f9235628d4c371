"""What each step of specialising gains, on more models, and what the stages around the model cost."""

import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path

from common import BUILD
from exports import FAMILIES, Setting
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
    spread,
)

MODELS = [*FAMILIES, "yolov5n_fp16"]

# Of yolov8n: its head maps, and the features that its box branches read.
BOXES, SCORES = ([f"/model.22/cv{b}.{i}/cv{b}.{i}.2/Conv_output_0" for i in range(3)] for b in (2, 3))
FEATURES = [f"/model.{i}/cv2/act/Mul_output_0" for i in (15, 18, 21)]


def steps(setting: Setting, name: str) -> None:
    def export(kind: str) -> Command:
        return setting.theirs(setting.export(name, kind))

    ours = partial(setting.ours, setting.model(name))
    commands: dict[str, Callable[[], Command]] = {
        "inferry": ours,
        "inferry on ONNX Runtime": partial(ours, "-r", "onnxruntime"),
        "inferry on OpenVINO": partial(ours, "-r", "openvino"),
        "inferry as exported": partial(ours, "--as-exported"),
    }
    if name == "yolov8n":
        cut = partial(ours, "--outputs", ",".join(BOXES + SCORES))
        commands |= {"inferry, cut": cut, "inferry, cut and resized": partial(cut, "--size", "640x384")}
    exports = {f"Ultralytics, resized {kind}": partial(export, kind) for kind in ("ONNX", "OpenVINO")}
    if name in FAMILIES:
        commands |= {"Ultralytics": partial(setting.theirs, setting.model(name)), **exports}
    runs = race(setting.rounds, setting.frames, commands)
    rates = figures(runs)
    if name in FAMILIES:
        print_ratio("rate over Ultralytics' on the same file", ratios(rates, "inferry", "Ultralytics"))
        print_ratio("rate over its best export's", ratios(rates, "inferry", *exports))
        print_ratio("its start over ours", ratios(figures(runs, "start"), "Ultralytics", "inferry"))
        print_ratio("its memory over ours", ratios(figures(runs, "megabytes"), "Ultralytics", "inferry"))
    if name == "yolov8n" and rates:
        draw({way: statistics.median(values) for way, values in rates.items()}, BUILD / "bench/speed.svg")


def stages(setting: Setting) -> None:
    """Preprocessing of a 1080p frame, and many sources."""
    model, video = setting.model("yolov8n"), setting.video()
    sources = [setting.data / "video/car-detection.mp4"] * 16
    bare: Command = ["--outputs", ",".join(FEATURES + SCORES), "--shape", "images=1x3x384x640"]
    one_thread = ["--as-exported", "--threads", "1", "--seconds", "4"]
    found: dict[str, list[float]] = interleaved(
        setting.rounds,
        {
            "OpenCV, ms": lambda: float(output_of([*PEER, "preprocess", video])),
            "inferry, ms": lambda: bench("-m", model, video, *one_thread)["stages_ms"]["preprocess"],
            "bare runtime, fps": lambda: bench("-m", model, *bare)["fps"],
            "16 sources, fps": lambda: bench("-m", model, *sources)["fps"],
        },
    )
    for name, values in found.items():
        print(f"  {name:<34} {spread(values)}")
    print_ratio("OpenCV's time over ours", ratios(found, "OpenCV, ms", "inferry, ms"))
    print_ratio("16 sources over the bare runtime", ratios(found, "16 sources, fps", "bare runtime, fps"))


def specialised_accuracy(setting: Setting) -> None:
    print("  mAP50-95 as exported, and specialised")
    for name in [*MODELS, "yolox_nano", "yolov8n_320_int8"]:
        score = partial(accuracy, setting.data, setting.model(name))
        print(f"  {name:<34} {score('--as-exported'):.4f} {score():.4f}", flush=True)


def int8_by_runtime(setting: Setting) -> None:
    models = {"int8": setting.int8("yolov8n"), "float": setting.model("yolov8n")}
    for runtime in ("builtin", "onnxruntime", "openvino"):
        commands = {
            f"{kind} on {runtime}": partial(setting.ours, model, "-r", runtime)
            for kind, model in models.items()
        }
        print_ratio(
            "int8 over float", ratios(figures(race(setting.rounds, setting.frames, commands)), *commands)
        )
        print(f"  mAP50-95 of int8: {accuracy(setting.data, models['int8'], '-r', runtime):.4f}")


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


JOBS: dict[str, Callable[[Setting], None]] = {
    **{f"steps-{name}": partial(steps, name=name) for name in MODELS},
    "stages": stages,
    "accuracy": specialised_accuracy,
    "runtimes-int8": int8_by_runtime,
}
