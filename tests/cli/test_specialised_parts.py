"""Masks and keypoints that are computed only for what is reported."""

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_mask

from helpers import assert_same_detections, each_runtime, inferry, run
from test_specialisation import noise, steps_of, tiny_yolo

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")

STEPS = {"segment": 5, "pose": 4}
STATED = {"segment": [], "pose": ["--keypoints", "4x3"]}
each_task = pytest.mark.parametrize("task", STEPS)


def assert_same_parts(found, wanted, pixels=0.02, visibility=0.01, score=1e-4, overlap=0.999):
    assert_same_detections(found, wanted, score, pixels)
    shared = covered = 0
    for one in wanted:
        twin = min(found, key=lambda other: np.abs(np.subtract(other["box"], one["box"])).max())
        assert twin.keys() == one.keys()
        if "mask" in one:
            shared += coco_mask.area(coco_mask.merge([one["mask"], twin["mask"]], intersect=True))
            covered += coco_mask.area(coco_mask.merge([one["mask"], twin["mask"]]))
        else:
            ours, theirs = np.array(twin["keypoints"]), np.array(one["keypoints"])
            assert ours[:, :2] == pytest.approx(theirs[:, :2], abs=pixels)
            assert ours[:, 2] == pytest.approx(theirs[:, 2], abs=visibility)
    assert "keypoints" in wanted[0] or shared > overlap * covered


@each_runtime
@each_task
def test_few_objects_and_many_get_the_parts_that_the_original_gives(runtime, task):
    options = ["-r", runtime, *STATED[task]]
    assert len(steps_of(tiny_yolo(task=task), *options)) == STEPS[task]
    # In the small picture, one pixel covers several cells of the prototypes.
    for size, most in ((384, 4), (384, 600), (31, 6)):
        arguments = ["model.onnx", noise((size, size)), *options, "--conf", 0.01, "--max-detections", most]
        found, wanted = (run(*arguments, *more)[0]["detections"] for more in ([], ["--as-exported"]))
        assert_same_parts(found, wanted)


@each_task
def test_a_picture_gets_nothing_of_the_one_before(task):
    Image.open(noise((320, 180))).rotate(180).save("turned.png")
    arguments = [*STATED[task], "--conf", 0.01, "--max-detections", 5, "--workers", 1]
    (alone,) = run(tiny_yolo(task=task), "noise.png", *arguments)
    assert (
        run("model.onnx", "turned.png", "noise.png", *arguments)[1]["detections"] == alone["detections"] != []
    )


@each_task
def test_a_tail_that_changes_the_parts_is_left_alone(task):
    assert steps_of(tiny_yolo(task=task, parts_tail="Abs"), *STATED[task]) == [
        "runs as exported: cutting off its tail changed the results"
    ]


@each_task
def test_boxes_alone_need_no_parts(task):
    arguments = [tiny_yolo(task=task), noise((384, 384)), *STATED[task], "--conf", 0.01]
    whole = run(*arguments)[0]["detections"]
    boxes = run(*arguments, "--task", "detect")[0]["detections"]
    assert boxes == [{key: one[key] for key in ("label", "class", "score", "box")} for one in whole] != []


@each_task
def test_an_engine_keeps_the_branches_of_the_parts(task):
    inferry("build", "-m", tiny_yolo(task=task), *STATED[task], "-o", "net.ferry", "--no-portable")
    assert len(steps_of("net.ferry")) == STEPS[task]
    arguments = [noise((320, 180)), "--conf", 0.01, "--max-detections", 5]
    assert_same_parts(
        run("net.ferry", *arguments)[0]["detections"],
        run("model.onnx", *STATED[task], *arguments)[0]["detections"],
    )


def square(data):
    Image.open(data / "images/bus.jpg").crop((0, 150, 810, 960)).save("square.png")
    return ["square.png", "--conf", 0.5]


def test_a_real_model_takes_every_step_and_keeps_its_masks(data):
    model = data / "models/yolov8n-seg_320.onnx"
    assert len(steps_of(model)) == STEPS["segment"]
    found, wanted = (run(model, *square(data), *more)[0]["detections"] for more in ([], ["--as-exported"]))
    assert_same_parts(found, wanted, pixels=5, overlap=0.99)  # Its tail has rounded distances.


def test_a_quantized_model_takes_every_step_and_keeps_its_keypoints(data):
    model = data / "models/yolo11n-pose_int8.onnx"
    assert len(steps_of(model)) == STEPS["pose"]
    # Its tail rounds keypoints to 11 pixels, so the reference is its whole maps.
    maps = [
        f"/model.23/cv{branch}.{i}/cv{branch}.{i}.2/Conv_output_0_DequantizeLinear_Output"
        for i in range(3)
        for branch in (2, 3, 4)
    ]
    found, wanted = (
        run(model, *square(data), *more)[0]["detections"] for more in ([], ["--outputs", ",".join(maps)])
    )
    assert_same_parts(found, wanted, pixels=6, visibility=0.1, score=0.02)
