"""Models whose outputs are rows of a box, a score and a class."""

import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper
from pycocotools import mask as coco_mask

from helpers import (
    RUNTIMES,
    assert_same_detections,
    error_of,
    fixed_model,
    inferry,
    lines_of,
    picture,
    run,
    save_model,
)
from tails import TAILS, with_tail

SIZE = (96, 64)
BOXES = [[8, 4, 40, 28], [50, 10, 90, 30], [20, 34, 44, 60]]  # Of the classes 0, 1 and 2.
PLAIN = "--color", "rgb", "--mean", 0, "--std", 255


def colour_finder(batch=1):
    """A YOLOv8 that finds a box of BOXES twice for each channel that is full, and nothing in grey."""
    centres = np.tile(np.float32([4, 4, 3, 3]), (126, 1))
    weights = np.zeros((3, 126), np.float32)
    for i, (x1, y1, x2, y2) in enumerate(BOXES):
        centres[9 * i + 1] = centres[9 * i + 2] = [(x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1]
        centres[9 * i + 1, 0] += 1
        weights[i, 9 * i + 1 : 9 * i + 3] = [0.6, 0.9]
    model = onnx.load(
        save_model(f"""g (float[{batch},3,64,96] x) => (float[{batch},7,126] y)
        <float[1,4,1] nothing = {{0, 0, 0, 0}}, float level = {{0.9}}, int64[3] column = {{0, 3, 1}},
         float floor = {{0.001}}> {{
        colour = ReduceMean<axes = [2, 3]>(x)  colours = Reshape(colour, column)
        is_full = Greater(colours, level)  full = Cast<to = 1>(is_full)
        found = Mul(full, weights)  all_scores = Max(found, floor)
        any = ReduceMax<axes = [1]>(full)  zeros = Mul(any, nothing)  all_boxes = Add(zeros, cells)
        y = Concat<axis = 1>(all_boxes, all_scores) }}""")
    )
    model.graph.initializer.append(numpy_helper.from_array(weights, "weights"))
    model.graph.initializer.append(numpy_helper.from_array(centres.T.copy(), "cells"))
    return model


def coloured(classes):
    colour = tuple(255 * (i in classes) for i in range(3))
    return picture(f"c{''.join(map(str, classes))}.png", colour, SIZE)


def objects(classes):
    return [{"class": i, "score": 0.9, "box": BOXES[i]} for i in classes]


def assert_each_has_its_own(model, *arguments, pictures=((0, 2), (), (1,), (0, 1, 2))):
    results = run(model, *map(coloured, pictures), *PLAIN, *arguments)
    for result, classes in zip(results, pictures, strict=True):
        if classes:
            assert_same_detections(result["detections"], objects(classes))
        else:
            assert result["detections"] == []


def inspected(model):
    """The recipe, and the log."""
    done = inferry("inspect", model, "--json")
    return json.loads(done.stdout).get("recipe") or {}, done.stderr


@pytest.mark.parametrize(
    "runtime",
    [pytest.param(name, marks=[] if name == "onnxruntime" else pytest.mark.slow) for name in RUNTIMES],
)
@pytest.mark.parametrize("tail", TAILS)
def test_each_exporters_tail_is_read_without_flags(tail, runtime):
    assert_each_has_its_own(with_tail(colour_finder(), tail, SIZE), "-r", runtime, "--strict")


@pytest.mark.parametrize(
    ("tail", "resize", "mean", "words"),
    [
        ("deepstream joined", "letterbox", 0, "letterboxed, in RGB, from 0 to 1"),
        ("end2end yolov7", "letterbox", 0, "letterboxed, in RGB, from 0 to 1"),
        ("tensorflow", "stretch", 127.5, "stretched, in RGB, from -1 to 1"),
        ("mmdeploy", "letterbox", 123.675, "padded at the right and bottom, in RGB, with ImageNet's"),
        ("paddle", "stretch", 123.675, "stretched, in RGB, with ImageNet's"),
    ],
)
def test_the_origins_input_is_announced_and_an_engine_reads_the_same(tail, resize, mean, words):
    model = with_tail(colour_finder(), tail, SIZE)
    recipe, log = inspected(model)
    assert (recipe["head"], recipe["resize"]) == (tail.split()[0], resize)
    assert recipe["mean"][0] == pytest.approx(mean)
    assert words in log
    inferry("build", "-m", model, "-r", "onnxruntime", "-o", "net.ferry")
    assert_each_has_its_own("net.ferry")


@pytest.mark.parametrize("tail", ["end2end yolov7", "paddle", "deepstream apart"])
def test_rows_are_never_mixed_between_the_pictures_of_a_batch(tail):
    # Two objects in two pictures would pass for a row each.
    pictures = [(0, 1), (), (), (1, 2)] * 4
    assert_each_has_its_own(with_tail(colour_finder("N"), tail, SIZE), "--batch", 2, pictures=pictures)


def test_one_list_for_a_fixed_batch_is_refused():
    model = with_tail(colour_finder(2), "end2end yolov7", SIZE)
    assert "export it with a batch of 1" in error_of("run", "-m", model, coloured([0]))


@pytest.mark.slow
def test_a_real_yolov8_gives_the_same_behind_each_tail(data):
    plain, photo = data / "models/yolov8n.onnx", data / "images/bus.jpg"
    picture_flags = *PLAIN, "--resize", "letterbox", "--align", "center"
    (wanted,) = run(plain, photo, "--as-exported", "--iou", 0.45)
    assert len(wanted["detections"]) >= 4
    model = onnx.load(plain)
    del model.metadata_props[:]
    for tail in TAILS:
        (found,) = run(with_tail(model, tail, (640, 640)), photo, *picture_flags)
        assert_same_detections(found["detections"], wanted["detections"])


def test_deimv2_gives_the_boxes_of_a_plain_decoding_under_any_names(data):
    folder = data / "models/families"
    wanted = json.loads((folder / "expected.json").read_text())["deimv2_atto.onnx"]
    model = onnx.load(folder / "deimv2_atto.onnx")
    names = {"orig_target_sizes": "a", "labels": "scores", "scores": "labels"}
    for node in model.graph.node:
        for tensors in (node.input, node.output):
            tensors[:] = [names.get(name, name) for name in tensors]
    for value in (*model.graph.input, *model.graph.output, *model.graph.value_info):
        value.name = names.get(value.name, value.name)
    onnx.save(model, "renamed.onnx")
    (result,) = run("renamed.onnx", data / "images" / wanted["picture"])
    best = result["detections"][: len(wanted["detections"])]
    assert_same_detections(best, wanted["detections"], score=0.01, pixels=1)
    assert [one["label"] for one in best] == [one["label"] for one in wanted["detections"]]


@pytest.mark.parametrize("name", ["ppocr_rec", "ultraface_rfb_320"])
def test_other_real_models_are_no_lists(data, name):
    recipe, log = inspected(data / f"models/families/{name}.onnx")
    assert recipe.get("head") not in ("detr", "end2end")
    assert "DETR" not in log


def cells(corners):
    """Each cell of a 640x640 picture with a small box, but one object twice and another once."""
    rng = np.random.default_rng(1)
    middles = [((x + 0.5) * s, (y + 0.5) * s) for s in (8, 16, 32) for y, x in np.ndindex(640 // s, 640 // s)]
    rows = np.column_stack(
        [middles, np.full((8400, 2), 9), rng.uniform(0, 0.01, 8400), rng.integers(0, 80, 8400)]
    )
    rows[[70, 4000, 4001]] = [
        [500, 90, 80, 60, 0.6, 2],
        [202, 300, 100, 200, 0.8, 17],
        [200, 300, 100, 200, 0.9, 17],
    ]
    if corners:
        rows[:, :4] = np.hstack([rows[:, :2] - rows[:, 2:4] / 2, rows[:, :2] + rows[:, 2:4] / 2])
    return np.float32(rows[None])


IN_CELLS = [
    {"class": 17, "score": 0.9, "box": [150, 200, 250, 400]},
    {"class": 2, "score": 0.6, "box": [460, 60, 540, 120]},
]


def run_cells(outputs, *arguments):
    done = inferry("run", "-m", fixed_model(outputs, (640, 640)), picture(size=(640, 640)), *arguments)
    return lines_of(done.stdout)[0]["detections"], done.stderr


@pytest.mark.parametrize("corners", [False, True], ids=["centres", "corners"])
def test_planted_cells_with_a_class_get_nms(corners):
    rows = cells(corners)
    apart = {"a": rows[..., 5:], "b": rows[..., 4:5], "c": rows[..., :4]}
    assert_same_detections(run_cells(apart)[0], IN_CELLS)
    assert_same_detections(run_cells({"y": rows})[0], IN_CELLS)


def test_the_head_end2end_does_not_skip_the_nms_that_cells_need():
    found, log = run_cells({"y": cells(True)}, "--head", "end2end")
    assert_same_detections(found, IN_CELLS)
    assert "8400 boxes before NMS, so NMS is applied" in log
    assert len(run_cells({"y": cells(True)}, "--head", "end2end", "--iou", 1)[0]) == 3
    centres = fixed_model({"y": cells(False)}, (640, 640))
    assert "use --head deepstream" in error_of("run", "-m", centres, picture(), "--head", "end2end")


def tensorflow_model(outputs):
    model = onnx.load(fixed_model({name: np.float32(values) for name, values in outputs.items()}))
    model.graph.input[0].CopyFrom(
        onnx.helper.make_tensor_value_info("images", TensorProto.UINT8, [1, "H", "W", 3])
    )
    onnx.save(model, "model.onnx")
    return "model.onnx"


TENSORFLOW = {
    "a": [[18, 1, 3]],
    "b": [2],
    "c": [[[0.1, 0.5, 0.4, 0.9], [0.5, 0.2, 1, 0.3], [0.2, 0.2, 0.6, 0.6]]],
    "d": [[0.9, 0.7, 0.8]],
}
IN_TENSORFLOW = [
    {"class": 18, "score": 0.9, "box": [100, 10, 180, 40]},
    {"class": 1, "score": 0.7, "box": [40, 50, 60, 100]},
]


def test_tensorflow_has_y_first_and_does_not_tell_its_first_class():
    done = inferry("run", "-m", tensorflow_model(TENSORFLOW), picture(size=(200, 100)))
    found = lines_of(done.stdout)[0]["detections"]
    assert_same_detections(found, IN_TENSORFLOW)
    assert [one["label"] for one in found] == ["18", "1"]
    assert "from 1, as TensorFlow's do, or from 0" in done.stderr
    assert inspected("model.onnx")[0]["std"] == [1, 1, 1]


@pytest.mark.parametrize("count", [np.float32, np.int32])
def test_tensorflow_with_its_channels_first(count):
    outputs = {name: np.float32(values) for name, values in TENSORFLOW.items()} | {"b": count([2])}
    assert_same_detections(
        run(fixed_model(outputs), picture(size=(200, 100)))[0]["detections"], IN_TENSORFLOW
    )

    model = fixed_model(
        outputs | {"a": np.int32(TENSORFLOW["a"]), "b": np.int32([2])}
    )  # As TensorRT's NMS has them.
    assert "--head end2end or --head tensorflow" in error_of("run", "-m", model, "picture.png")
    assert_same_detections(run(model, "picture.png", "--head", "tensorflow")[0]["detections"], IN_TENSORFLOW)


def test_the_extra_outputs_of_tensorflow_2_are_accounted_for():
    class_scores = np.zeros((1, 3, 91))
    class_scores[0, [0, 1, 2], [18, 1, 3]] = TENSORFLOW["d"][0]
    extras = {
        "anchors": [[7, 5, 6]],
        "all": class_scores,
        "raw boxes": np.full((1, 50, 4), 0.5),
        "raw scores": np.zeros((1, 50, 91)),
    }
    (result,) = run(tensorflow_model(extras | TENSORFLOW), picture(size=(200, 100)))
    assert_same_detections(result["detections"], IN_TENSORFLOW)
    assert [one["label"] for one in result["detections"]] == ["dog", "person"]


def test_tflites_ninety_classes_count_from_zero():
    model = colour_finder()
    model.graph.node[-1].input.insert(1, "unused")
    model.graph.initializer.append(numpy_helper.from_array(np.zeros((1, 87, 126), np.float32), "unused"))
    model.graph.output[0].type.tensor_type.shape.dim[1].dim_value = 94
    tailed = onnx.load(with_tail(model, "tensorflow", SIZE))
    next(node for node in tailed.graph.node if node.output == ["by_class"]).input[1] = "from_the_end"
    tailed.graph.initializer.append(numpy_helper.from_array(np.int64([-90]), "from_the_end"))
    onnx.save(tailed, "model.onnx")
    (result,) = run("model.onnx", coloured([2]), *PLAIN)
    assert [(one["class"], one["label"]) for one in result["detections"]] == [(89, "toothbrush")]


def test_an_output_that_would_be_left_out_is_named_and_the_advice_works():
    outputs = {
        "dets": np.float32([[[*BOXES[0], 0.9], [0] * 5]]),
        "labels": np.int64([[0, -1]]),
        "masks": np.ones((1, 2, 28, 28), np.float32),
    }
    model = fixed_model(outputs, SIZE)
    error = error_of("run", "-m", model, coloured([]))
    assert "--head mmdeploy (but that would leave out the output of [1,2,28,28])" in error
    done = inferry("run", "-m", model, coloured([]), "--head", "mmdeploy")
    assert_same_detections(lines_of(done.stdout)[0]["detections"], objects([0]))
    assert "is read without the output of [1,2,28,28]" in done.stderr


def test_keypoints_or_the_weights_of_masks_follow_the_class():
    row = [16, 24, 48, 40, 0.9, 0]
    model = fixed_model({"y": np.float32([[[*row, 20, 30, 40, 35], [0] * 10]])})
    (found,) = run(model, picture(), "--keypoints", "2x2")[0]["detections"]
    assert found["keypoints"] == [[20, 30, 1], [40, 35, 1]]

    prototypes = np.float32([np.full((16, 16), 9), np.full((16, 16), -9)])[None]
    model = fixed_model({"p": prototypes, "y": np.float32([[[*row, 1, 0], [0] * 8]])})
    (found,) = run(model, picture())[0]["detections"]
    assert coco_mask.area(found["mask"]) == 32 * 16
