import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from PIL import Image

from helpers import assert_same_detections, each_runtime, inferry, lines_of, run

STEPS = {
    "yolov8n": 3,
    "yolo11n_320": 3,
    "yolo26n": 3,
    "yolov8n_320_int8": 3,
    "yolov5n_fp16": 2,
    "yolox_nano": 2,
}


def steps_of(model, *arguments):
    return json.loads(inferry("inspect", model, "--json", *arguments).stdout)["specialisation"]


def tiny_yolo(
    tail="Identity", shifts=(0, 0, 0), path="model.onnx", oriented=False, task="detect", parts_tail="Identity"
):
    """A YOLOv8 of random weights and 3 classes for 384x384, under names that no exporter uses.

    `tail` spoils its boxes, and `parts_tail` the 8 weights of its masks or its 4 keypoints.
    """
    random = np.random.default_rng(0)
    nodes, weights = [], []

    def op(kind, *inputs, **attributes):
        names = [value if isinstance(value, str) else f"w{len(nodes)}_{i}" for i, value in enumerate(inputs)]
        weights.extend(
            numpy_helper.from_array(v, n)
            for v, n in zip(inputs, names, strict=True)
            if not isinstance(v, str)
        )
        nodes.append(helper.make_node(kind, names, [f"t{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def conv(x, reads, writes, side, stride=1, bias=0.3):
        kernel = random.normal(0, 2 / (side * reads**0.5), (writes, reads, side, side)).astype(np.float32)
        return op(
            "Conv",
            x,
            kernel,
            np.full(writes, bias, np.float32),
            kernel_shape=[side] * 2,
            strides=[stride] * 2,
            pads=[side // 2] * 4,
        )

    x, boxes, scores = op("AveragePool", "images", kernel_shape=[4, 4], strides=[4, 4]), [], []
    angles, grids = [], []
    for level in range(3):
        x = op("Tanh", conv(x, 8 if level else 3, 8, 3, 2))
        grids.append(x)
        hidden = op("Relu", conv(op("Relu", conv(x, 8, 8, 3)), 8, 8, 3))
        boxes.append(op("Reshape", conv(hidden, 8, 4, 1, bias=3), np.array([1, 4, -1])))
        scores.append(op("Reshape", conv(x, 8, 3, 1, bias=-3), np.array([1, 3, -1])))
        if oriented:
            angles.append(op("Reshape", conv(hidden, 8, 1, 1, bias=0), np.array([1, 1, -1])))
    cells = np.float32(
        [(x + 0.5, y + 0.5, s) for s in (8, 16, 32) for y in range(384 // s) for x in range(384 // s)]
    ).T[None]
    sides = op(tail, op("Concat", *boxes, axis=2))
    before, after = (op("Slice", sides, np.array([i]), np.array([i + 2]), np.array([1])) for i in (0, 2))
    offsets = op("Mul", op("Sub", after, before), np.float32(0.5)[None])
    if oriented:  # As Ultralytics turns them.
        share = op("Sub", op("Sigmoid", op("Concat", *angles, axis=2)), np.float32([0.25]))
        angles = [op("Mul", share, np.float32([np.pi]))]
        cos, sin = op("Cos", *angles), op("Sin", *angles)
        dx, dy = (op("Slice", offsets, np.array([i]), np.array([i + 1]), np.array([1])) for i in (0, 1))
        across = op("Sub", op("Mul", dx, cos), op("Mul", dy, sin))
        offsets = op("Concat", across, op("Add", op("Mul", dx, sin), op("Mul", dy, cos)), axis=1)
    centres = op("Add", offsets, cells[:, :2])
    decoded = op("Mul", op("Concat", centres, op("Add", before, after), axis=1), cells[:, 2:])
    channels, parts, prototypes = {"detect": 0, "segment": 8, "pose": 12}[task], [], []
    if channels:
        maps = [conv(op("Relu", conv(op("Relu", conv(x, 8, 8, 3)), 8, 8, 3)), 8, channels, 1) for x in grids]
        rows = (op("Reshape", one, np.array([1, channels, -1])) for one in maps)
        parts = [op(parts_tail, op("Concat", *rows, axis=2))]
    if task == "segment":  # As YOLO26 adds a coarser grid to the finest.
        coarser = op("Resize", conv(grids[1], 8, 8, 1), "", np.float32([1, 1, 2, 2]))
        x = op("Relu", conv(op("Relu", conv(op("Add", grids[0], coarser), 8, 8, 3)), 8, 8, 3))
        kernel = random.normal(0, 0.3, (8, 8, 2, 2)).astype(np.float32)
        x = op("ConvTranspose", x, kernel, kernel_shape=[2, 2], strides=[2, 2])
        prototypes = [(op("Relu", conv(op("Relu", conv(x, 8, 8, 3)), 8, 8, 1)), [1, 8, 96, 96])]
    if task == "pose":
        points = op("Reshape", *parts, np.array([1, 4, 3, -1]))
        places, seen = (
            op("Slice", points, np.array([a]), np.array([b]), np.array([2])) for a, b in ((0, 2), (2, 3))
        )
        places = op("Mul", op("Add", places, cells[:, :2]), cells[:, 2:])
        parts = [op("Reshape", op("Concat", places, op("Sigmoid", seen), axis=2), np.array([1, 12, -1]))]
    output = op(
        "Concat",
        decoded,
        op("Sigmoid", op("Add", op("Concat", *scores, axis=2), np.float32(shifts)[:, None])),
        *angles,
        *parts,
        axis=1,
    )
    ports = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name, shape in side]
        for side in (
            [("images", [1, 3, 384, 384])],
            [(output, [1, 7 + oriented + channels, 3024]), *prototypes],
        )
    ]
    onnx.save(
        helper.make_model(
            helper.make_graph(nodes, "g", *ports, weights),
            opset_imports=[helper.make_opsetid("", 17)],
            ir_version=8,
        ),
        path,
    )
    return path


def noise(size):
    Image.fromarray(np.random.default_rng(1).integers(0, 255, (16, 16, 3), np.uint8)).resize(size).save(
        "noise.png"
    )
    return "noise.png"


@each_runtime
@pytest.mark.parametrize("dense", [False, True], ids=["patches", "whole grids"])
def test_a_model_is_specialised_by_its_structure_and_gives_the_same(runtime, dense):
    arguments = [tiny_yolo(), noise((384, 384)), "-r", runtime, "--iou", 1, "--max-detections", 4000]
    assert len(steps_of("model.onnx", "-r", runtime)) == 3
    scores = [one["score"] for one in run(*arguments, "--as-exported", "--conf", 0)[0]["detections"]]
    arguments += ["--conf", np.mean(scores[700:702] if dense else scores[20:22])]
    assert_same_detections(
        run(*arguments)[0]["detections"],
        run(*arguments, "--as-exported")[0]["detections"],
        score=1e-5,
        pixels=0.02,
    )


def test_a_tail_that_does_more_than_decode_is_left_alone():
    model = tiny_yolo(tail="Tanh")
    assert steps_of(model) == ["runs as exported: cutting off its tail changed the results"]
    assert run(model, noise((384, 144)), "--conf", 0.05) == run(
        model, "noise.png", "--conf", 0.05, "--as-exported"
    )
    assert steps_of(tiny_yolo(), "--as-exported") == ["runs as exported: --as-exported was given"]


def test_the_check_is_cached_and_a_result_depends_on_its_own_picture_alone():
    arguments = ["run", "-v", "-m", tiny_yolo(), "--conf", 0.05]
    (alone,) = lines_of(inferry(*arguments, noise((320, 180))).stdout)
    assert "inferry: compiled" not in inferry(*arguments, "noise.png").stderr
    for i in range(12):
        Image.open("noise.png").resize((100 + 20 * i, 200)).save(f"{i}.png")
    done = inferry(*arguments, ".")
    assert lines_of(done.stdout)[-1]["detections"] == alone["detections"] != []
    assert done.stderr.count("inferry: compiled") <= 4


@each_runtime
def test_an_engine_keeps_it(runtime):
    inferry("build", "-m", tiny_yolo(), "-r", runtime, "-o", "net.ferry", "--no-portable")
    assert len(steps_of("net.ferry")) == 3
    for size in ((320, 180), (120, 160), (99, 99)):
        assert run("net.ferry", noise(size), "--conf", 0.05) == run(
            "model.onnx", "noise.png", "-r", runtime, "--conf", 0.05
        )


@each_runtime
@pytest.mark.parametrize("name", STEPS)
def test_real_models_take_every_step_and_keep_their_detections(data, name, runtime):
    model = data / f"models/{name}.onnx"
    assert len(steps_of(model, "-r", runtime)) == STEPS[name]
    Image.open(data / "images/bus.jpg").crop((0, 150, 810, 960)).save("square.png")
    found, wanted = (
        run(model, "square.png", "-r", runtime, "--conf", 0.5, *more)[0]["detections"]
        for more in ([], ["--as-exported"])
    )
    score, pixels = (0.06, 20) if "int8" in name else (3e-3, 2) if "fp16" in name else (1e-4, 0.05)
    assert_same_detections(found, wanted, score, pixels)


def test_a_static_model_runs_at_another_size(data):
    (result,) = run(data / "models/yolo11n_320.onnx", data / "images/bus.jpg", "--size", "480x640")
    assert [one["label"] for one in result["detections"]].count("person") == 4


def test_every_run_with_less_padding_says_so_once():
    def told(model, *flags):
        log = inferry("run", "-m", model, noise((320, 180)), "noise.png", *flags).stderr
        return [line for line in log.splitlines() if "less padding" in line]

    (cold,) = told(tiny_yolo())
    assert "--as-exported" in cold
    assert told("model.onnx") == told("model.onnx", "--track", "--workers", 2) == [cold]
    assert told("model.onnx", "--as-exported") == told("model.onnx", "--resize", "stretch") == []
    inferry("build", "-m", "model.onnx", "-o", "net.ferry")
    assert len(told("net.ferry")) == 1
    Path("noise.txt").write_text("0 0.5 0.5 0.5 0.5")
    assert inferry("eval", "-m", "model.onnx", ".").stderr.count("less padding") == 1


def map_as_exported_and_specialised(data, name):
    model, coco = data / f"models/{name}.onnx", data / "coco"
    arguments = ["eval", "--json", "-m", model, "--coco", coco / "instances.json", coco / "images"]
    figures = [json.loads(inferry(*arguments, *more).stdout)["map50_95"] for more in (["--as-exported"], [])]
    print(name, *figures)
    return figures


@pytest.mark.slow
def test_the_float_models_keep_their_mean_accuracy(data):
    """On these pictures, one model's figure has a bootstrap deviation of 0.004, so it alone shows nothing."""
    figures = [map_as_exported_and_specialised(data, name) for name in STEPS if "int8" not in name]
    exported, specialised = np.mean(figures, axis=0)
    assert specialised >= exported - 0.002


@pytest.mark.slow
def test_the_quantized_model_loses_no_accuracy(data):
    exported, specialised = map_as_exported_and_specialised(data, "yolov8n_320_int8")
    assert specialised >= exported


@pytest.mark.parametrize("hidden", range(3))
def test_a_tail_that_hides_a_class_is_left_alone(hidden):
    assert steps_of(tiny_yolo(shifts=[-9 * (i == hidden) for i in range(3)]))[0].startswith(
        "runs as exported"
    )


def test_a_stated_activation_is_honoured_whatever_the_cache_holds():
    assert len(steps_of(tiny_yolo())) == 3
    arguments = ["model.onnx", noise((384, 384)), "--activation", "sigmoid"]
    assert run(*arguments) == run(*arguments, "--as-exported")
