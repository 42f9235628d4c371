"""A second model on the crops of what a first one finds."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from helpers import colour_model, error_of, fixed_model, inferry, run, save_model


@pytest.fixture
def scene():
    """A red and a small blue object on green, and a detector that finds them as classes 0 and 1."""
    image = Image.new("RGB", (128, 128), (0, 255, 0))
    image.paste((255, 0, 0), (8, 8, 72, 56))
    image.paste((0, 0, 255), (100, 100, 110, 110))
    image.save("scene.png")
    rows = np.float32([[[4, 4, 36, 28, 0.9, 0], [50, 50, 55, 55, 0.8, 1]]])
    fixed_model({"y": rows}, metadata={"names": "{0: 'large', 1: 'small'}"}, path="finder.onnx")
    colour_model("colours.onnx", metadata={"names": "{0: 'red', 1: 'green', 2: 'blue'}"})


def cascade(then, *arguments):
    Path("run.toml").write_text(f'source = "scene.png"\n[[model]]\npath = "finder.onnx"\n{then}')
    return json.loads(inferry("run", "--config", "run.toml", *arguments).stdout)["detections"]


def best_labels(detections):
    return [[crop["classes"][0]["label"] for crop in found.get("then", [])] for found in detections]


@pytest.mark.usefixtures("scene")
@pytest.mark.parametrize(
    ("keys", "labels"),
    [
        ("", [["red"], ["blue"]]),
        ('on = "Small"', [[], ["blue"]]),
        ("on = [0]", [["red"], []]),
        ("min_size = 20", [["red"], []]),
        ("margin = 1", [["green"], ["green"]]),
        ('color = "bgr"', [["blue"], ["red"]]),
        (
            '[[model.then]]\npath = "colours.onnx"\nname = "wide"\nmargin = 1',
            [["red", "green"], ["blue", "green"]],
        ),
    ],
)
def test_a_second_model_classifies_the_crops(keys, labels):
    assert best_labels(cascade(f'[[model.then]]\npath = "colours.onnx"\n{keys}')) == labels


@pytest.mark.usefixtures("scene")
@pytest.mark.parametrize("batch", [1, 3, "N"])
def test_crops_stay_with_their_objects_over_batches_and_workers(batch):
    colour_model("colours.onnx", batch, {"names": "{0: 'red', 1: 'green', 2: 'blue'}"})
    Image.merge("RGB", Image.open("scene.png").split()[::-1]).save("swapped.png")
    results = run(
        "finder.onnx",
        "--then",
        "colours.onnx",
        *["scene.png", "swapped.png"] * 8,
        "--workers",
        2,
        "--batch",
        4,
        "-r",
        "openvino",
    )
    assert len(results) == 16
    for result in results:
        labels = [["red"], ["blue"]]
        assert best_labels(result["detections"]) == (
            labels if result["source"] == "scene.png" else labels[::-1]
        )
        assert {key: result["detections"][0]["then"][0][key] for key in ("model", "runtime")} == {
            "model": "colours",
            "runtime": "openvino:cpu",
        }


@pytest.mark.usefixtures("scene")
def test_a_detector_on_a_crop_gives_pixels_of_the_whole_picture_and_may_be_followed():
    fixed_model({"y": np.float32([[[0, 8, 32, 32, 0.7, 0]]])}, path="inner.onnx")
    found = cascade('[[model.then]]\npath = "inner.onnx"\non = "large"\nthen = "colours.onnx"')
    (inner,) = found[0]["then"][0]["detections"]
    assert inner["box"] == [8, 8, 40, 32]
    assert best_labels([inner]) == [["red"]]


@pytest.mark.usefixtures("scene")
def test_a_cascade_that_cannot_work_is_refused():
    save_model("g (float[1,4] x) => (float[1,4] y) { y = Identity(x) }", "numbers.onnx")
    for first, then, words in [
        ("colours.onnx", 'path = "colours.onnx"', "finds no objects"),
        ("finder.onnx", 'path = "numbers.onnx"', "takes no picture"),
        ("finder.onnx", 'path = "colours.onnx"\non = "smal"', '"small"'),
        ("finder.onnx", 'path = "colours.onnx"\nmargn = 1', '"margin"'),
        ("finder.onnx", 'path = "colours.onnx"\n[[model.then]]\npath = "colours.onnx"', "name of its own"),
    ]:
        Path("run.toml").write_text(f'[[model]]\npath = "{first}"\n[[model.then]]\n{then}')
        assert words in error_of("run", "--config", "run.toml", "scene.png", status=2)


def test_a_real_cascade_gives_what_the_classifier_gives_for_the_cut_out_picture(data):
    classifier, dog = data / "models/mobilenetv2_uint8_qdq.onnx", data / "images/dog.jpg"
    (result,) = run(
        data / "models/yolo11n_320.onnx", dog, "--then", classifier, "--classes", "dog", "--as-exported"
    )
    (found,) = result["detections"]
    Image.open(dog).crop(found["box"]).save("crop.png")
    wanted = run(classifier, "crop.png")[0]["classes"][0]
    assert found["then"][0]["classes"][0]["class"] == wanted["class"]
    assert found["then"][0]["classes"][0]["score"] == pytest.approx(wanted["score"], abs=0.1)


@pytest.mark.usefixtures("scene")
def test_a_cascade_passes_over_the_faint_boxes_that_only_a_tracker_sees():
    """The second model fails on any crop: its bright pixels index a table of one entry."""
    fixed_model({"y": np.float32([[[4, 4, 36, 28, 0.15, 0]]])}, metadata={"names": "{0: 'a', 1: 'b'}"})
    graph = """g (float[1,3,8,8] x) => (float[1,3] y) <float[1] table = {0}, float many = {1000}> {
        mean = ReduceMean<axes = [2, 3], keepdims = 0>(x)
        large = Mul(mean, many)
        index = Cast<to = 7>(large)
        y = Gather(table, index) }"""
    save_model(graph, "failing.onnx")
    Path("failing.toml").write_text('task = "raw"')
    arguments = ["scene.png", "--then", "failing.onnx", "--track", "-r", "onnxruntime", "--strict"]
    assert run("model.onnx", *arguments)[0]["detections"] == []
    assert run("model.onnx", *arguments, "--thresholds", "a=0.12", status=1) == []
