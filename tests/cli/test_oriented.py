"""Oriented boxes. No trained weights are at hand, so outputs are constructed, or come from random weights."""

import numpy as np
import pytest
from PIL import Image

from helpers import error_of, picture, run
from surgery import Graph
from test_tasks import peer
from yolo_outputs import (
    CELL,
    SIZE,
    assert_reopens,
    cells,
    distances,
    idle_rows,
    maps_of,
    model_of,
    read,
    sigmoid,
)

METADATA = {"names": str([f"c{i}" for i in range(15)]), "stride": "32", "task": "obb"}
CENTRED = [76, 60, 60, 20]


def corners_of(x, y, width, height, angle):
    own = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * (width / 2, height / 2)
    return own @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]] + (x, y)


def assert_oriented(found, corners, class_id=3):
    (one,) = found
    assert (one["class"], one["score"]) == (class_id, pytest.approx(0.9, abs=1e-3))
    assert np.array(one["corners"]) == pytest.approx(corners, abs=0.06)
    assert one["box"] == pytest.approx([*corners.min(0), *corners.max(0)], abs=0.06)
    assert one["angle"] == pytest.approx(np.arctan2(*(corners[1] - corners[0])[::-1]), abs=1e-3)


def table(angle, idle=0.0, classes=15):
    rows = idle_rows(classes + 1)
    rows[:, -1] = idle
    rows[CELL, :4], rows[CELL, 4 + min(3, classes - 1)], rows[CELL, -1] = CENTRED, 0.9, angle
    return rows


@pytest.mark.parametrize("metadata", [None, METADATA], ids=["bare", "metadata"])
@pytest.mark.parametrize(("angle", "idle"), [(0.5, 0), (-0.6, 0), (2.2, 0), (0.95, 0.3), (0, 0.7)])
def test_ultralytics_table(metadata, angle, idle):
    found, _ = read(model_of([table(angle, idle).T[None]], metadata))
    assert_oriented(found, corners_of(*CENTRED, angle))


def test_a_table_with_its_channels_last():
    assert_oriented(read(model_of([table(0.5)[None]]))[0], corners_of(*CENTRED, 0.5))

    rows = table(0.5)
    rows[CELL, [4, 7]] = 0.9, 0  # Now it may as well be an objectness, and the last of 15 classes.
    model = model_of([rows[None]])
    assert "or --head yolov8 --task obb" in error_of("run", "-m", model, picture())
    assert_oriented(read(model, "--head", "yolov8", "--task", "obb")[0], corners_of(*CENTRED, 0.5), 0)


def test_detect_gives_the_enclosing_box():
    model, corners = model_of([table(2).T[None]]), corners_of(*CENTRED, 2)
    (found,), _ = read(model, "--task", "detect")
    assert found["box"] == pytest.approx([*corners.min(0), *corners.max(0)], abs=0.06)
    assert not {"angle", "corners"} & found.keys()
    assert_reopens(model)
    assert_reopens(model, "--task", "detect")


def test_corners_are_mapped_to_the_picture():
    rows = table(0.5, 0.3)
    rows[:, :4] /= SIZE * 2
    model, corners = model_of([rows.T[None]]), corners_of(*CENTRED, 0.5)
    assert_oriented(read(model, "--resize", "stretch", size=(480, 64))[0], corners * (3, 0.5))
    assert_oriented(read(model, size=(320, 64))[0], (corners - (0, 48)) * 2)  # They reach beyond the picture.


def test_an_angle_that_may_be_a_second_class_takes_the_task():
    model = model_of([table(0.5, classes=5).T[None]])
    assert "--task detect or --task obb" in error_of("run", "-m", model, picture())
    assert_oriented(read(model, "--task", "obb")[0], corners_of(*CENTRED, 0.5))
    assert read(model, "--task", "detect")[0][0]["box"] == [46, 50, 106, 70]


def test_nms_goes_by_the_rotated_boxes():
    rows = table(np.pi / 4)
    for step, (score, angle) in enumerate([(0.8, np.pi / 4 + 0.03), (0.7, -np.pi / 4)], 1):
        rows[CELL + step, [0, 1, 2, 3, 7, -1]] = [*CENTRED, score, angle]  # All three have the same hull.
    assert [one["score"] for one in read(model_of([rows.T[None]]))[0]] == [0.9, 0.7]


def test_an_angle_that_is_not_a_number_is_an_error():
    assert "not a number" in error_of(
        "run", "-m", model_of([table(np.nan).T[None]], METADATA), picture(size=SIZE)
    )


@pytest.mark.parametrize("metadata", [None, METADATA], ids=["bare", "metadata"])
def test_a_final_list(metadata):
    rows = np.zeros((1, 300, 7))
    rows[0, 0] = [*CENTRED, 0.9, 3, 0.5]
    assert_oriented(read(model_of([rows], metadata))[0], corners_of(*CENTRED, 0.5))
    assert_reopens("model.onnx")


@pytest.mark.parametrize("form", ["rockchip", "rockchip, nhwc", "joined", "apart"])
def test_raw_heads(form):
    noise, count = np.random.default_rng(0), len(cells())
    boxes, angles = noise.normal(0, 2, (count, 64)) - np.arange(64) % 16 / 2, noise.normal(0, 1, (count, 1))
    logits = np.full((count, 15), -9.0)
    logits[CELL, 3] = np.log(9)
    outputs = [*maps_of(np.hstack([boxes, logits])), sigmoid(angles).T[None]]
    if form == "rockchip, nhwc":
        outputs[:3] = [output.transpose(0, 2, 3, 1) for output in outputs[:3]]
    elif form == "joined":
        outputs = maps_of(np.hstack([boxes, logits, angles]))
    elif form == "apart":
        outputs = [*maps_of(boxes), *maps_of(logits), *maps_of(angles)]

    angle, sides = (sigmoid(angles[CELL, 0]) - 0.25) * np.pi, 8 * distances(boxes)[CELL]
    offset = complex(*(sides[2:] - sides[:2]) / 2) * np.exp(1j * angle)
    corners = corners_of(76 + offset.real, 60 + offset.imag, *(sides[:2] + sides[2:]), angle)
    assert_oriented(read(model_of(outputs))[0], corners)
    assert_reopens("model.onnx")


def counts_of(result, corners):
    """Our boxes, the peer's, and those of the peer's whose enclosing box lies outside the picture."""
    outside = (corners.max(1) <= 0) | (corners.min(1) >= (result["width"], result["height"]))
    return len(result["detections"]), len(corners), outside.any(1).sum()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("configuration", "nms"),
    [("yolo11n-obb.yaml", None), ("yolo11n-obb.yaml", True), ("yolo26n-obb.yaml", False)],
)
def test_they_are_ultralytics_on_its_export_of_random_weights(data, configuration, nms):
    # Random weights magnify any rounding, so these need no resizing.
    sizes = {"bus": (192, 256), "zidane": (256, 144), "dog": (256, 256)}
    pictures = [f"{name}.png" for name in sizes]
    for name, size in sizes.items():
        Image.open(data / f"images/{name}.jpg").resize(size).save(f"{name}.png")
    peer("oriented", configuration, nms, "peer.npz", *pictures)
    theirs = np.load("peer.npz")
    results = run("oriented.onnx", *pictures, "--max-detections", 2000)
    bare = run(Graph("oriented.onnx", metadata=False).save(), *pictures, "--max-detections", 2000)
    assert [[one["corners"] for one in result["detections"]] for result in bare] == [
        [one["corners"] for one in result["detections"]] for result in results
    ]
    errors = []
    for i, result in enumerate(results):
        ours, size = result["detections"], np.array([result["width"], result["height"]])
        for (*centre, _, _, _, score, number), corners in zip(
            theirs[f"boxes{i}"], theirs[f"corners{i}"], strict=True
        ):
            if score < 0.3 or (np.array(centre) < 0).any() or (centre > size).any():
                continue
            # Ultralytics starts at the opposite corner, and goes the other way round.
            gaps = [
                np.abs(one["corners"] - corners[[2, 1, 0, 3]]).max() + 1e3 * (one["class"] != number)
                for one in ours
            ]
            errors.append((min(gaps), abs(ours[np.argmin(gaps)]["score"] - score)))
    pixels, scores = np.array(errors).T
    print(len(errors), np.percentile(pixels, [50, 95, 100]), np.percentile(scores, [50, 95, 100]))
    counts = np.sum([counts_of(result, theirs[f"corners{i}"]) for i, result in enumerate(results)], axis=0)
    print("ours, theirs, theirs in the padding:", counts)
    if nms is not None:  # Else each has its own NMS.
        assert counts[0] == counts[1] - counts[2]
    assert len(errors) >= 30
    assert pixels.max() < 0.05
    assert scores.max() < 1e-3
