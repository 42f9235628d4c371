"""The environment and models for the stand-ins in tests/simulators/nvidia."""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from helpers import BUILD, save_model
from yolo_outputs import CELL, SIZE, idle_rows

STAND_INS = BUILD / "tests/simulators/nvidia"
CUDA_OPS = ["-p", str(STAND_INS / "cuda-ops.so"), "--ops", "kernel"]
STRICTLY = ["-r", "tensorrt", "--strict"]


def nvidia_environment(version="10.3"):
    """With these variables, `-r tensorrt` and `auto` take the stand-in."""
    return {
        "LD_LIBRARY_PATH": str(STAND_INS),
        "INFERRY_BACKEND_PATH": str(STAND_INS / "backends"),
        "INFERRY_TENSORRT_LIBRARY": str(STAND_INS / "libnvinfer.so"),
        "SIMULATOR_TENSORRT": version,
        "SIMULATOR_LOG": str(Path("simulator.log").absolute()),
    }


def use_nvidia(monkeypatch, version="10.3"):
    for name, value in nvidia_environment(version).items():
        monkeypatch.setenv(name, value)


def with_weights(path, **weights):
    model = onnx.load(path)
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in weights.items())
    onnx.save(model, path)
    return path


def colour_yolo(objectness=False, kind="float", batch=1):
    """Red shows it one object, green 20, blue 140, and black none. It is a YOLOv8, or a YOLOv5 with objectness."""
    rows = idle_rows(4, anchors=3) if objectness else idle_rows(3)
    gains = np.zeros((3, *rows.shape), np.float32)
    for colour, places in enumerate([[CELL], range(0, 300, 15), range(0, 420, 3)]):
        gains[colour, places, 4 if objectness else 4 + colour] = np.linspace(0.9, 0.6, len(places))
    if objectness:
        rows[:, 6] = 1
    else:
        rows, gains = rows.T, gains.transpose(0, 2, 1)
    shape = ",".join(map(str, rows.shape))
    graph = f"""g (float[{batch},3,{SIZE[1]},{SIZE[0]}] x) => ({kind}[{batch},{shape}] y) <int64[3] shape = {{-1,{shape}}}> {{
        mean = ReduceMean<axes = [2, 3], keepdims = 0>(x)
        flat = MatMul(mean, gains)
        scores = Reshape(flat, shape)
        table = Add(scores, idle)
        y = Cast<to = {10 if kind == "float16" else 1}>(table) }}"""
    path = save_model(graph, "yolo.onnx", {"names": "{0: 'red', 1: 'green', 2: 'blue'}"})
    return with_weights(path, gains=gains.reshape(3, -1), idle=np.ascontiguousarray(rows))
