"""Measures how decoding and NMS grow from 8,000 candidate boxes to 80,000, which all pass the threshold."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from PIL import Image

from common import BUILD

SIDE = 640
COUNTS = (8_000, 80_000)
FRAMES = 10


def boxes_for(scene: str, count: int) -> np.ndarray:
    """Centres and sizes. A larger job has smaller boxes, so that each has as many neighbours."""
    random = np.random.default_rng(0)
    room = SIDE / np.sqrt(count)
    sizes = {
        "few overlap": random.uniform(0.3, 0.9, (count, 2)) * room,
        "of all sizes": np.exp(random.uniform(np.log(0.3 * room), np.log(SIDE), (count, 2))),
        "crowded": random.uniform(20, 30, (count, 2)) * room,
    }[scene]
    return np.hstack([random.uniform(0, SIDE, (count, 2)), sizes])


def save_detector(path: Path, boxes: np.ndarray) -> Path:
    """A YOLOv8 of one class that does no work of its own."""
    scores = np.random.default_rng(1).uniform(0.3, 1, (len(boxes), 1))
    table = np.hstack([boxes, scores]).T[None].astype(np.float32)
    graph = helper.make_graph(
        [helper.make_node("Constant", [], ["y"], value=numpy_helper.from_array(table))],
        "g",
        [helper.make_tensor_value_info("images", onnx.TensorProto.FLOAT, [1, 3, SIDE, SIDE])],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, table.shape)],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    return path


def measure(command: list[str], results: Path) -> tuple[float, float]:
    """Processor seconds and peak megabytes. A small process starts it, as a child inherits its parent's peak."""
    starter = (
        "import os, sys; _, status, used = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0); "
        "print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024); sys.exit(status != 0)"
    )
    done = subprocess.run(
        [sys.executable, "-S", "-c", starter, *command, "-o", str(results)],
        check=True,
        stdout=subprocess.PIPE,
        env={**os.environ, "INFERRY_CACHE_DIR": str(results.with_name("cache"))},
    )
    seconds, megabytes = map(float, done.stdout.split())
    return seconds, megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default=str(BUILD / "bin/inferry"))
    program = parser.parse_args().program
    print("| Boxes | Most kept | Candidates | Kept | CPU a frame | Peak memory |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        picture, results = folder / "picture.bmp", folder / "results.jsonl"
        Image.new("RGB", (SIDE, SIDE)).save(picture)
        (folder / "frames.txt").write_text(f"{picture}\n" * (1 + FRAMES))
        for scene, limit in (
            ("few overlap", 300),
            ("few overlap", 10**6),
            ("of all sizes", 10**6),
            ("crowded", 10**6),
        ):
            for count in COUNTS:
                model = save_detector(folder / "model.onnx", boxes_for(scene, count))
                command = [program, "run", "-m", str(model), "--head", "yolov8", "--as-exported"]
                command += ["--max-detections", str(limit), "--threads", "1"]
                start, _ = measure([*command, str(picture)], results)
                kept = len(json.loads(results.read_text())["detections"])
                seconds, megabytes = measure([*command, str(folder / "frames.txt")], results)
                each = 1000 * (seconds - start) / FRAMES
                print(
                    f"| {scene} | {limit:,} | {count:,} | {kept:,} | {each:.1f} ms | {megabytes:.0f} MB |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
