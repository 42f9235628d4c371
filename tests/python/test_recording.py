"""Clips and exports of the application's own pictures."""

import csv
import json
from pathlib import Path

import numpy as np

import inferry
from helpers import frames_in
from models import wait_until
from servers import spot_model, visits


def scene(frames, red):
    for frame in range(frames):
        pixels = np.zeros((64, 64, 3), np.uint8)
        pixels[16:32, 16:32, 0] = 230 * (frame in red)
        yield inferry.Input(picture=pixels, time=frame / 10)


def test_a_feed_gets_clips_of_each_scene_and_exports():
    def scenes():
        yield from scene(30, range(27, 30))
        yield from scene(20, range(5))  # Its time starts again.

    sinks = ["x.csv", "coco:x.json", "yolo:set/", "crops:crops/"]
    options = {"clips": "clips", "clip_before": 0, "clip_after": 0.45, "appear_after": 0, "gone_after": 0.25}
    inferry.Pipeline(inferry.Model(spot_model()), scenes, sinks, events=True, **options).run()
    with Path("x.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["event"] for row in rows] == ["appeared", "gone"] * 2
    first, second = dict.fromkeys(row["clip"] for row in rows)
    assert 3 <= frames_in(first) <= 20  # An encoder may put a key frame where red comes.
    assert frames_in(second) == 13
    dataset = json.loads(Path("x.json").read_text())
    assert (len(dataset["images"]), len(dataset["annotations"])) == (50, 8)
    assert len(list(Path("set/labels").iterdir())) == 50
    assert len(list(Path("crops/red").iterdir())) == 2


def test_a_source_that_joins_reaches_each_sink():
    sinks = ["x.csv", "coco:x.json", "yolo:set/", "crops:crops/", "pictures/"]
    model = inferry.Model(spot_model())
    with inferry.Pipeline(model, sinks=sinks, clips="clips", until_stopped=True) as pipeline:
        pipeline.start()
        pipeline.add_source(visits())
        wait_until(lambda: pipeline.stats.sources and pipeline.stats.sources[0].ended)
        wait_until(lambda: [file for file in Path("clips").iterdir() if b"mfra" in file.read_bytes()])
        wait_until(lambda: Path("x.csv").read_text().count("\n") == 3 and list(Path("crops").glob("red/*")))
        wait_until(lambda: Path("set/images/visits-000049.jpg").exists())
        wait_until(lambda: Path("x-frames/visits-000049.jpg").exists())
    (clip,) = Path("clips").iterdir()
    assert frames_in(clip) == 50
    assert Path("x.csv").read_text().count(str(clip)) == 2
    assert len(json.loads(Path("x.json").read_text())["annotations"]) == 25
    assert [file.name for file in Path("pictures").iterdir()] == ["visits-red-1.jpg"]
