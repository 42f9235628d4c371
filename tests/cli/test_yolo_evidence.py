"""A YOLO without metadata or a telling graph is read by its values, and what only has its shapes is not."""

import subprocess

import numpy as np
import pytest

from helpers import INFERRY, assert_same_detections, error_of, inferry, lines_of, picture
from surgery import Graph
from yolo_outputs import CELL, SIZE, assert_reopens, cells, idle_rows, maps_of, model_of, read

CENTRED, BOX = [76, 60, 40, 24], [56, 48, 96, 72]
POINTS = np.float32([[60 + 2 * i, 50 + i] for i in range(17)])


def one(class_id, score=0.9):
    return [{"class": class_id, "score": score, "box": BOX}]


def refusal(outputs, *flags):
    return error_of("run", "-m", model_of(outputs), picture(), *flags)


@pytest.mark.parametrize("idle", [1e-4, 0.3, 5])
@pytest.mark.parametrize("head", ["yolov8", "yolov5", "yolox"])
def test_one_box_in_pixels_among_idle_cells_near_zero(head, idle):
    count = len(cells(3 if head == "yolov5" else 1))
    rows = np.random.default_rng(0).uniform(0, 1e-3, (count, 84 + (head != "yolov8")))
    rows[:, :4] *= 1000 * idle
    rows[CELL, :5], rows[CELL, -1] = [*CENTRED, head != "yolov8"], 0.9
    flags = ["--head", head] if head == "yolox" else []  # Decoded, it may be a YOLOv6.
    assert_same_detections(
        read(model_of([rows.T[None] if head == "yolov8" else rows[None]]), *flags)[0], one(79)
    )


def test_one_box_in_fractions_among_idle_cells_near_zero():
    rows = np.full((len(cells()), 7), 1e-3)
    rows[CELL, :5] = [*np.divide(CENTRED, SIZE * 2), 0.9]
    assert_same_detections(read(model_of([rows.T[None]]))[0], one(0))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rows, noise: noise.normal(0, 1, rows.shape), "an object in most cells"),
        (lambda rows, noise: rows + noise.uniform(0, 9, rows.shape), "not from 0 to 1"),
        (lambda rows, noise: rows * 50, "outside the picture"),
    ],
)
def test_a_table_of_other_numbers_is_refused_with_the_cause(change, cause):
    assert cause in refusal([change(idle_rows(80), np.random.default_rng(0)).T[None]])


def test_an_output_that_no_yolo_has_is_not_passed_over():
    rows = idle_rows(3)
    rows[CELL] = [*CENTRED, 0.9, 0, 0]
    assert "--task raw" in refusal([rows.T[None], np.zeros((1, 2, SIZE[1], SIZE[0]))])


def is_read_as_yolo(model):
    done = subprocess.run([INFERRY, "inspect", model, "--recipe"], capture_output=True, text=True)
    assert 'head = "' in done.stdout or "--task raw" in done.stderr
    return 'head = "yolo' in done.stdout


@pytest.mark.parametrize("number", [0, 1, 7])
@pytest.mark.parametrize("joined", [False, True])
def test_class_numbers_are_not_taken_for_scores(joined, number):
    rows = idle_rows(2)
    rows[CELL] = [*CENTRED, 0.9, number]
    if joined:
        rows[:, :4] = np.hstack([rows[:, :2] - rows[:, 2:4] / 2, rows[:, :2] + rows[:, 2:4] / 2])
    model = model_of([rows[None]] if joined else np.split(rows[None], [4, 5], axis=2))
    assert not is_read_as_yolo(model)


def test_a_single_channel_that_is_no_sum_is_not_passed_over():
    count = len(cells())
    parts = [np.full((count, 4), 2), np.full((count, 5), 0.01), np.full((count, 1), 0.6)]  # As FCOS has them.
    assert "--task raw" in refusal([level for part in parts for level in maps_of(part)])


@pytest.mark.parametrize("name", ["yolo-fastestv2_2heads", "nanodet_m_320", "scrfd_500m_kps", "fastestdet"])
def test_other_families_are_no_yolos(data, name):
    assert not is_read_as_yolo(data / f"models/families/{name}.onnx")


@pytest.mark.parametrize("boxes", ["pixels", "fractions"])
@pytest.mark.parametrize("idle", ["at their cells", "zero"])
def test_keypoints_as_fractions(boxes, idle):
    rows = idle_rows(52)
    if idle != "zero":
        rows[:, 5::3], rows[:, 6::3], rows[:, 7::3] = rows[:, :1] / SIZE[0], rows[:, 1:2] / SIZE[1], 0.1
    rows[CELL] = [*CENTRED, 0.9, *np.hstack([POINTS / SIZE, np.full((17, 1), 0.75)]).flat]
    if boxes == "fractions":
        rows[:, :4] /= SIZE * 2
    found, _ = read(model_of([rows.T[None]]))
    assert_same_detections(found, one(0))
    assert np.array(found[0]["keypoints"]) == pytest.approx(
        np.hstack([POINTS, np.full((17, 1), 0.75)]), abs=0.01
    )
    assert_reopens("model.onnx", "--task", "detect")


def test_other_keypoints_are_refused_with_advice_that_works():
    rows = idle_rows(1 + 12)
    rows[:, 5::3], rows[:, 6::3] = rows[:, :1] / SIZE[0], rows[:, 1:2] / SIZE[1]
    rows[CELL, :5] = [*CENTRED, 0.9]
    assert "--keypoints" in refusal([rows.T[None]])
    assert read("model.onnx", "--keypoints", "4x3")[0][0]["keypoints"] == [[76, 60, 0]] * 4


def test_a_real_pose_model_that_gives_fractions(data):
    g = Graph(data / "models/yolo11n-pose_int8.onnx", metadata=False).without_rounding()
    arguments = ["-m", g.save("whole.onnx"), data / "images/bus.jpg", "--conf", 0.6]
    wanted = lines_of(inferry("run", *arguments).stdout)[0]["detections"]
    scale = np.float32([640] * 4 + [1] + [640, 640, 1] * 17)[:, None]
    arguments[1] = g.outputs([g.op("Div", "output0", scale)]).save()
    found = lines_of(inferry("run", *arguments).stdout)[0]["detections"]
    assert_same_detections(found, wanted)
    assert np.array(found[0]["keypoints"]) == pytest.approx(np.array(wanted[0]["keypoints"]), abs=0.1)


@pytest.mark.parametrize("scale", [(1, 1), SIZE], ids=["pixels", "fractions"])
def test_yolov5_face(scale):
    rows = idle_rows(12, anchors=3)
    rows[:, 5:15], rows[:, 15] = np.tile(rows[:, :2], 5), 0.98
    rows[CELL] = [*CENTRED, 0.9, *POINTS[:5].flat, 1]
    rows /= [*scale, *scale, 1, *scale * 5, 1]
    found, _ = read(model_of([rows[None]]))
    assert_same_detections(found, one(0))
    assert found[0]["label"] == "face"
    assert np.array(found[0]["keypoints"])[:, :2] == pytest.approx(POINTS[:5], abs=0.01)
    assert_reopens("model.onnx")


def test_raw_yolov5_face_and_eleven_classes():
    rows = np.zeros((len(cells(3)), 16))
    rows[:, 4], rows[:, 15] = -9, 4
    offsets = np.linspace(-0.5, 1, 10)
    rows[2 * 320 + CELL, 4:] = [np.log(9), *offsets, 20]  # The third anchor, of 13x16.
    found, log = read(model_of(maps_of(rows, 3)))
    assert_same_detections(found, [{"class": 0, "score": 0.9, "box": [69.5, 52, 82.5, 68]}])
    assert np.array(found[0]["keypoints"])[:, :2] == pytest.approx(
        offsets.reshape(5, 2) * (13, 16) + (72, 56), abs=0.01
    )
    assert "YOLOv5-face's standard anchors" in log

    rows[:, 5:15] = -4
    assert [(one["class"], "keypoints" in one) for one in read(model_of(maps_of(rows, 3)))[0]] == [
        (10, False)
    ]
    decoded = idle_rows(12, anchors=3)
    decoded[CELL] = [*CENTRED, 0.9, *[0.01] * 10, 1]
    assert_same_detections(read(model_of([decoded[None]]))[0], one(10))


def raw_yolox(classes):
    """No offset is negative, as no distance would be."""
    rows = np.zeros((len(cells()), 5 + classes))
    rows[:, :2] = 0.5
    rows[CELL, 2:5], rows[CELL, -1] = [np.log(5), np.log(3), 0.9], 0.9
    return rows


@pytest.mark.parametrize("classes", [1, 3])
@pytest.mark.parametrize("form", ["table", "maps"])
def test_an_objectness_shows_raw_yolox(form, classes):
    rows = raw_yolox(classes)
    found, _ = read(model_of([rows[None]] if form == "table" else maps_of(rows)))
    assert_same_detections(found, one(classes - 1, 0.81))


def test_an_objectness_that_equals_the_score_is_not_taken_for_its_sum():
    outputs = [level for part in np.split(raw_yolox(3), [4, 5], axis=1) for level in maps_of(part)]
    assert "--head yolov8 or --head yolox" in refusal(outputs)
    assert_same_detections(read("model.onnx", "--head", "yolox")[0], one(2, 0.81))


@pytest.mark.parametrize("order", [1, -1])
def test_values_tell_four_scores_from_a_box(order):
    rows = idle_rows(4)
    rows[CELL] = [*CENTRED, 0, 0, 0.9, 0]
    assert_same_detections(read(model_of(np.split(rows[None], 2, axis=2)[::order]))[0], one(2))
