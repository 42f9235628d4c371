"""The YOLOs of Rockchip's model zoo, and PP-YOLOE, against a NumPy decoding of outputs of their shapes."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper
from pycocotools import mask as coco_mask

from helpers import assert_same_detections, inferry
from simulated import convert, use_simulators
from yolo_outputs import (
    CELL,
    SIZE,
    assert_reopens,
    cells,
    constant_node,
    distances,
    edited,
    idle_rows,
    maps_of,
    model_of,
    read,
)

V5 = [10, 13, 16, 30, 33, 23, 30, 61, 62, 45, 59, 119, 116, 90, 156, 198, 373, 326]
V7 = [12, 16, 19, 36, 40, 28, 36, 75, 76, 55, 72, 146, 142, 110, 192, 243, 459, 401]
OBJECTS = [CELL, 320 + 34]  # On the first two grids.


def wanted_from(corners, scores):
    return [
        {"class": row.argmax(), "score": row.max(), "box": np.clip(box, 0, SIZE * 2).tolist()}
        for box, row in zip(corners, scores, strict=True)
        if row.max() > 0.25
    ]


def scores_for(classes, noise):
    scores = noise.uniform(0, 1e-3, (len(cells()), classes))
    scores[OBJECTS, [0, classes - 1]] = 0.9, 0.7
    return scores


def by_grid(*parts):
    return [one for level in zip(*parts, strict=True) for one in level]


def free_of_anchors(bins, classes=80, sums=True):
    """YOLOv6, v8, v10, 11, YOLO-World and PP-YOLOE."""
    noise, grid = np.random.default_rng(bins), cells()
    boxes = noise.normal(0, 2, (len(grid), 4 * bins)) - np.tile(np.arange(bins), 4)
    boxes = noise.uniform(0.5, 3, boxes.shape) if bins == 1 else boxes
    sides = (boxes if bins == 1 else distances(boxes)) * grid[:, 2:]
    scores = scores_for(classes, noise)
    parts = [boxes, scores, scores.sum(1, keepdims=True).clip(0, 1)][: 2 + sums]
    corners = np.hstack([grid[:, :2] - sides[:, :2], grid[:, :2] + sides[:, 2:]])
    return by_grid(*map(maps_of, parts)), wanted_from(corners, scores)


def anchored(anchors, classes=80):
    noise, grid = np.random.default_rng(1), cells(3)
    rows = noise.uniform(0.3, 0.7, (len(grid), 5 + classes))
    rows[:, 4] = 1e-3
    rows[[CELL + 320, 960 + 34], 4] = 0.9
    sizes = (
        np.repeat(np.reshape(anchors, (9, 2)), np.repeat([320, 80, 20], 3), axis=0) * (2 * rows[:, 2:4]) ** 2
    )
    centres = grid[:, :2] + (2 * rows[:, :2] - 1) * grid[:, 2:]
    corners = np.hstack([centres - sizes / 2, centres + sizes / 2])
    return maps_of(rows, 3), wanted_from(corners, rows[:, 4:5] * rows[:, 5:])


def yolox(classes):
    noise, grid = np.random.default_rng(2), cells()
    rows = np.hstack(
        [noise.normal(0.6, 0.6, (len(grid), 4)), noise.uniform(0, 0.8, (len(grid), 1 + classes))]
    )
    rows[:, 4] = 1e-3
    rows[OBJECTS, 4] = rows[OBJECTS, -2] = 0.95
    centres, sizes = grid[:, :2] + (rows[:, :2] - 0.5) * grid[:, 2:], np.exp(rows[:, 2:4]) * grid[:, 2:]
    corners = np.hstack([centres - sizes / 2, centres + sizes / 2])
    return maps_of(rows), wanted_from(corners, rows[:, 4:5] * rows[:, 5:])


FORMS = {
    "yolov5": (lambda: anchored(V5), "yolov5"),
    "yolov5 of 3 classes": (lambda: anchored(V5, 3), "yolov5"),
    "yolov6 n": (lambda: free_of_anchors(1), "yolov8"),
    "yolov6 n of 4 classes": (lambda: free_of_anchors(1, 4), "yolov8"),
    "yolov8, yolo11": (lambda: free_of_anchors(16), "yolov8"),
    "yolov8 of 1 class": (lambda: free_of_anchors(16, 1), "yolov8"),
    "yolov8 of 64 classes": (lambda: free_of_anchors(16, 64), "yolov8"),
    "yolov10": (lambda: free_of_anchors(16, sums=False), "yolov8"),
    "yolox": (lambda: yolox(80), "yolox"),
    "yolox of 7 classes": (lambda: yolox(7), "yolox"),
    "ppyoloe, yolov6 m": (lambda: free_of_anchors(17), "ppyoloe"),
    "ppyoloe without sums": (lambda: free_of_anchors(17, 4, sums=False), "ppyoloe"),
    "ppyoloe of 11 bins": (lambda: free_of_anchors(11, 20), "ppyoloe"),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_in_either_layout_and_order(form):
    make, head = FORMS[form]
    outputs, wanted = make()
    assert_same_detections(read(model_of(outputs))[0], wanted)
    assert f'head = "{head}"' in inferry("inspect", "model.onnx", "--recipe").stdout
    turned = model_of([output.transpose(0, 2, 3, 1) for output in outputs[::-1]])
    assert_same_detections(read(turned)[0], wanted)


@pytest.mark.parametrize("form", ["yolov5", "yolov6 n", "ppyoloe, yolov6 m", "yolox"])
def test_in_8_bits_without_a_graph(monkeypatch, form):
    use_simulators(monkeypatch)
    outputs, wanted = FORMS[form][0]()
    span = f"{min(map(np.min, outputs))} {max(map(np.max, outputs))}"
    found, _ = read(convert(model_of(outputs), "net.rknn", quantized=1, std=255, range=span))
    assert_same_detections(found, wanted, score=0.07, pixels=3)


def test_yoloxs_table_without_a_graph():
    outputs, wanted = yolox(80)
    rows = np.concatenate([output.reshape(1, 85, -1) for output in outputs], axis=2).transpose(0, 2, 1)
    assert_same_detections(read(model_of([rows]))[0], wanted)


def test_yolov7_is_named_where_no_graph_tells():
    outputs, wanted = anchored(V7)
    assert "--head yolov7" in read(model_of(outputs))[1]
    found, log = read("model.onnx", "--head", "yolov7")
    assert_same_detections(found, wanted)
    assert "YOLOv7's standard anchors" in log
    assert_reopens("model.onnx", "--head", "yolov7")


def test_yolov7_is_known_by_its_pooling():
    def pooled(graph):
        names = ["images", "half", "quarter", "eighth"]
        for source, halved in itertools.pairwise(names):
            graph.node.append(
                helper.make_node("MaxPool", [source], [halved], kernel_shape=[2, 2], strides=[2, 2])
            )
        graph.node.extend(
            [constant_node("zero", np.float32(0)), helper.make_node("ReduceMax", ["eighth"], ["top"])]
        )
        graph.node.append(helper.make_node("Mul", ["top", "zero"], ["nothing"]))
        for output in graph.output:
            graph.node.append(helper.make_node("Add", [output.name, "nothing"], [f"{output.name}_"]))
            output.name += "_"

    outputs, wanted = anchored(V7)
    found, log = read(edited(model_of(outputs), pooled))
    assert_same_detections(found, wanted)
    assert "YOLOv7's standard anchors" in log


def test_yolo_world_takes_its_texts_from_the_recipe():
    def with_texts(graph):
        graph.input.append(helper.make_tensor_value_info("texts", TensorProto.FLOAT, [1, 80, 512]))
        graph.node.append(helper.make_node("ReduceMean", ["texts"], ["mean"]))
        for output in graph.output[1::2]:
            graph.node.append(helper.make_node("Mul", [output.name, "mean"], [f"{output.name}_"]))
            output.name += "_"

    outputs, wanted = free_of_anchors(1, sums=False)
    outputs[1::2] = [2 * scores for scores in outputs[1::2]]
    model = edited(model_of(outputs), with_texts)
    texts = np.random.default_rng(0).uniform(0, 1, 80 * 512)
    Path("model.toml").write_text(f"constants = {{ texts = {(texts - texts.mean() + 0.5).tolist()} }}")
    assert_same_detections(read(model)[0], wanted)


@pytest.mark.parametrize("head", ["yolov5", "yolov8"])
def test_masks(head):
    outputs, wanted = anchored(V5) if head == "yolov5" else free_of_anchors(16)
    anchors, each = (3, 1) if head == "yolov5" else (1, 3)
    weights = np.zeros((len(cells(anchors)), 32))
    weights[:, 5] = 1
    prototypes = -np.ones((1, 32, SIZE[1] // 4, SIZE[0] // 4))
    prototypes[0, 5] = np.arange(SIZE[0] // 4) - 18.5  # Positive from x = 76 on.
    outputs = by_grid(*(outputs[i::each] for i in range(each)), maps_of(weights, anchors))
    found, _ = read(model_of([*outputs, prototypes]))
    assert_same_detections(found, wanted)
    best = max(found, key=lambda one: one["box"][0] < 70 and one["box"][2] > 78)
    assert coco_mask.toBbox(best["mask"])[0] == 76


def test_keypoints():
    outputs, wanted = free_of_anchors(16, 1)
    logits = [np.log(scores / (1 - scores)) for scores in outputs[1::3]]
    points = np.ones((1, 17, 3, len(cells())))
    points[0, :, :2] = cells()[:, :2].T + np.arange(17)[:, None, None] / 4
    joined = [np.concatenate(pair, axis=1) for pair in zip(outputs[::3], logits, strict=True)]
    found, _ = read(model_of([*joined, points]))
    assert_same_detections(found, wanted)
    assert np.array(found[0]["keypoints"]) == pytest.approx(points[0, :, :, CELL], abs=0.01)


@pytest.mark.parametrize("classes", [1, 80])
def test_paddles_own_export_without_nms_gets_a_stretched_picture(classes):
    rows = idle_rows(classes, strides=(32, 16, 8))
    rows[:, :4] = np.hstack([rows[:, :2] - rows[:, 2:4], rows[:, :2] + rows[:, 2:4]])
    rows[100 + CELL, :4], rows[100 + CELL, -1] = [56, 48, 96, 72], 0.9
    found, log = read(model_of([rows[None, :, :4], rows[:, 4:].T[None]]), size=(320, 128))
    assert_same_detections(found, [{"class": classes - 1, "score": 0.9, "box": [112, 48, 192, 72]}])
    assert "PP-YOLOE" in log
    assert_reopens("model.onnx")
