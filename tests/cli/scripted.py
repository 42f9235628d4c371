"""Videos whose pixels spell out boxes, and a model that reads them back. A test so plays the detector."""

import itertools
import json
from pathlib import Path

import numpy as np

from helpers import call, save_model

WIDTH, HEIGHT = 96, 54
MOST_BOXES = 24
STEPS = 256  # A number is red + green / 256.
BLUE = 7  # Any other picture, such as a probe, has no boxes.


def reading_model(labels=("person", "car", "dog")):
    graph = f"""g (float[1,3,{HEIGHT},{WIDTH}] x) => (float[1,{MOST_BOXES},6] y)
        <int64[4] start = {{0, 0, 0, 0}}, int64[4] end = {{1, 3, {MOST_BOXES}, 6}}, int64[1] channels = {{1}},
         float byte = {{255}}, float[1,3,1,1] weights = {{1, {1 / STEPS}, 0}},
         int64 third = {{2}}, float mark = {{{BLUE}}}> {{
        corner = Slice(x, start, end)  scaled = Mul(corner, byte)  whole = Round(scaled)
        parts = Mul(whole, weights)  rows = ReduceSum<keepdims = 0>(parts, channels)
        blue = Gather<axis = 1>(whole, third)  most = ReduceMax(blue)  marked = Equal(most, mark)
        gate = Cast<to = 1>(marked)  y = Mul(rows, gate) }}"""
    Path("reader.toml").write_text(f'head = "end2end"\nresize = "stretch"\nlabels = {json.dumps(labels)}\n')
    return save_model(graph, "reader.onnx")


def scripted_video(frames, path="scene.mkv", rate=25):
    """Each frame lists (x1, y1, x2, y2, score, class), with the corners in fractions of the picture."""
    pixels = np.zeros((len(frames), HEIGHT, WIDTH, 3), np.uint8)
    pixels[..., 2] = BLUE
    for picture, boxes in zip(pixels, frames, strict=True):
        rows = np.reshape(boxes, (-1, 6)).astype(float)
        rows[:, :4] = rows[:, :4].clip(0, 1) * [WIDTH, HEIGHT, WIDTH, HEIGHT]
        picture[: len(rows), :6, 0], picture[: len(rows), :6, 1] = divmod(np.rint(rows * STEPS), STEPS)
    command = f"ffmpeg -v error -y -f rawvideo -pix_fmt rgb24 -s {WIDTH}x{HEIGHT} -r {rate} -i - -c:v png"
    call(*command.split(), path, input=pixels.tobytes())
    return path


def standing_at(x, y, class_id=0, score=0.9, size=(0.08, 0.2)):
    """A box with its foot there."""
    return (x - size[0] / 2, y - size[1], x + size[0] / 2, y, score, class_id)


def walk(*points, frames=25, **box):
    """The frames of one object that goes from point to point, in so many frames each."""
    legs = [np.linspace(a, b, frames, endpoint=False) for a, b in itertools.pairwise(points)]
    return [[standing_at(x, y, **box)] for x, y in np.concatenate(legs)]


def together(*scenes):
    length = max(map(len, scenes))
    return [[box for scene in scenes if i < len(scene) for box in scene[i]] for i in range(length)]
