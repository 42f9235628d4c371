"""What the contenders read. Each is made when it is first wanted, and kept in build/bench/exports."""

import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from common import BUILD, ROOT
from measuring import INFERRY, PEER, Command, output_of

FOLDER = BUILD / "bench/exports"

# Each file's model in Ultralytics, and its size for 16:9. Ultralytics cannot read YOLOv5's output.
FAMILIES = {
    "yolov8n": ("yolov8n", 384, 640),
    "yolo11n_320": ("yolo11n", 192, 320),
    "yolo26n": ("yolo26n", 384, 640),
}
FORMATS = {"ONNX": ".onnx", "OpenVINO": "_openvino_model", "ncnn": "_ncnn_model"}


def made(name: str, command: Command) -> Path:
    """The folder in which the command has run to its end."""
    folder, unfinished = FOLDER / name, FOLDER / f"{name}.unfinished"
    if not folder.exists():
        print(f"  making {name}", flush=True)
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        output_of(command, unfinished)
        unfinished.rename(folder)
    return folder


@dataclass
class Setting:
    data: Path
    rounds: int
    frames: int
    seconds: float

    def model(self, name: str) -> Path:
        return self.data / f"models/{name}.onnx"

    def video(self) -> Path:
        source: Command = ["-i", self.data / "video/dog_1080p.h265", "-vf", "loop=-1:50,setsar=1"]
        coding = ["-frames:v", str(self.frames), "-b:v", "4M", "-preset", "fast", "1080p.mp4"]
        return made(f"video-{self.frames}", ["ffmpeg", "-v", "error", *source, *coding]) / "1080p.mp4"

    def graph(self, name: str) -> tuple[Path, str]:
        """In float32 and without a YOLO's tail; and its input's shape."""
        folder = made(
            f"{name}-graph",
            [sys.executable, ROOT / "bench/graphs.py", name if name == "resnet18" else self.model(name)],
        )
        return folder / "model.onnx", (folder / "shape.json").read_text()

    def graph_for_ncnn(self, name: str) -> Path:
        return made(f"{name}-graph-ncnn", [*PEER, "to_ncnn", *self.graph(name)])

    def export(self, name: str, kind: str) -> Path:
        """Ultralytics' own, with its defaults but for the size."""
        family, *size = map(str, FAMILIES[name])
        folder = made(f"{name}-{kind}", [*PEER, "export", self.model(name), family, *size, kind.lower()])
        return folder / f"{family}{FORMATS[kind]}"

    def int8(self, name: str) -> Path:
        options: Command = ["--to", "int8", "--calibrate", self.data / "coco/images"]
        return (
            made(f"{name}-int8", [INFERRY, "convert", "-q", "-m", self.model(name), *options])
            / f"{name}_int8.onnx"
        )

    def ours(self, model: Path, *options: str) -> Command:
        return [INFERRY, "run", "-m", model, self.video(), *options]

    def theirs(self, model: Path, task: str = "detect") -> Command:
        return [*PEER, "predict", model, task, self.video()]
