"""Outputs of YOLO heads whose meaning is known, for a picture of the model's size."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from helpers import fixed_model, inferry, lines_of, picture

SIZE = (160, 128)
STRIDES = (8, 16, 32)
CELL = 7 * 20 + 9  # Of the finest grid; its centre is at 76, 60.


def cells(anchors=1, strides=STRIDES):
    """The centre and stride of each."""
    return np.float32(
        [
            ((x + 0.5) * s, (y + 0.5) * s, s)
            for s in strides
            for _ in range(anchors)
            for y in range(SIZE[1] // s)
            for x in range(SIZE[0] // s)
        ]
    )


def idle_rows(columns, **grids):
    """A small box around the centre of each cell, and then zeros."""
    grid = cells(**grids)
    return np.hstack([grid[:, :2], grid[:, 2:], grid[:, 2:], np.zeros((len(grid), columns), np.float32)])


def maps_of(rows, anchors=1):
    """One NCHW map for each grid."""
    ends = np.cumsum([anchors * (SIZE[0] // s) * (SIZE[1] // s) for s in STRIDES])[:-1]
    return [
        level.reshape(anchors, -1, rows.shape[1])
        .transpose(0, 2, 1)
        .reshape(1, -1, SIZE[1] // s, SIZE[0] // s)
        for level, s in zip(np.split(rows, ends), STRIDES, strict=True)
    ]


def sigmoid(logits):
    return 1 / (1 + np.exp(-logits))


def distances(logits):
    """From the rows of four distributions."""
    weights = np.exp(logits.reshape(len(logits), 4, -1))
    return weights @ np.arange(weights.shape[2]) / weights.sum(2)


def model_of(outputs, metadata=None):
    named = {f"y{i}": np.ascontiguousarray(output, np.float32) for i, output in enumerate(outputs)}
    return fixed_model(named, size=SIZE, metadata=metadata)


def edited(path, change):
    model = onnx.load(path)
    change(model.graph)
    onnx.save(model, path)
    return path


def constant_node(name, value):
    return helper.make_node("Constant", [], [name], value=numpy_helper.from_array(np.asarray(value)))


def read(model, *flags, size=SIZE):
    """The detections and the log."""
    done = inferry("run", "-m", model, picture(size=size), *flags)
    return lines_of(done.stdout)[0]["detections"], done.stderr


def assert_reopens(model, *flags):
    """With its complete recipe, as engine files and converted models store it."""
    Path("stored.toml").write_text(inferry("inspect", model, "--recipe", *flags).stdout)
    assert read(model, "--recipe-file", "stored.toml")[0] == read(model, *flags)[0] != []
