"""convert --to int8."""

import json

import numpy as np
import onnx
import pytest

import inferry
from converting import convert
from helpers import inferry as command
from helpers import (
    photos,
    run,
    save_model,
    video,
)
from test_qnn import PROVIDER, WITHOUT_FLOAT16
from test_specialisation import tiny_yolo


def test_int8_leaves_the_tail_in_floats_and_carries_the_recipe():
    flags = ["--color", "bgr", "--labels", "a,b,ç", "--iou", 1]
    said = convert(tiny_yolo(), "--to", "int8", "--calibrate", photos(), "--samples", 20, *flags).stderr
    assert "calibrated with 20 pictures" in said
    assert "objects agree" in said
    nodes = onnx.load("model_int8.onnx").graph.node
    producers = {name: node.op_type for node in nodes for name in node.output}
    assert all(
        producers[node.input[0]] == producers[node.input[1]] == "DequantizeLinear"
        for node in nodes
        if node.op_type == "Conv"
    )
    assert producers[onnx.load("model.onnx").graph.output[0].name] == "Concat"
    assert (
        inferry.Model("model_int8.onnx").recipe
        == inferry.Model("model.onnx", color="bgr", labels="a,b,ç", iou=1).recipe
    )


def test_int8_for_tensorrt_is_symmetric_and_has_float_biases():
    said = convert(tiny_yolo(), "--to", "int8", "--target", "tensorrt", "--calibrate", photos(4)).stderr
    assert "objects agree" in said
    graph = onnx.load("model_int8.onnx").graph
    weights = {weight.name: onnx.numpy_helper.to_array(weight) for weight in graph.initializer}
    producers = {name: node for node in graph.node for name in node.output}
    for node in graph.node:
        if node.op_type.endswith("uantizeLinear"):
            assert weights[node.input[2]].dtype == np.int8
            assert not weights[node.input[2]].any()
    layers = [node for node in graph.node if node.op_type == "Conv"]
    assert len(layers) > 6
    for node in layers:
        values, kernel = (producers[name] for name in node.input[:2])
        assert values.op_type == kernel.op_type == "DequantizeLinear"
        assert weights[values.input[1]].size == 1
        assert weights[kernel.input[1]].shape == weights[node.input[2]].shape
        assert weights[node.input[2]].dtype == np.float32


@pytest.fixture
def _qnn(_isolated, monkeypatch):
    if not PROVIDER.exists():
        pytest.skip("`scripts/setup.sh qnn` brings the simulator, on x86-64")
    monkeypatch.setenv("INFERRY_QNN_LIBRARY", str(PROVIDER))


def assert_runs_wholly_without_float16(original, converted, photo, least):
    (found,) = run(converted, photo, *WITHOUT_FLOAT16, "--strict", "--iou", 1)
    assert found["runtime"] == "qnn:htp"
    wanted = [one for one in run(original, photo, "--as-exported")[0]["detections"] if one["score"] > least]
    assert len(wanted) >= 3
    for one in wanted[:10]:
        same = [other for other in found["detections"] if other["class"] == one["class"]]
        match = min(same, key=lambda other: np.abs(np.subtract(other["box"], one["box"])).max())
        assert match["box"] == pytest.approx(one["box"], abs=12)
        assert match["score"] == pytest.approx(one["score"], abs=0.15)


@pytest.mark.usefixtures("_qnn")
def test_int8_for_qnn_runs_wholly_on_a_chip_without_float16():
    said = convert(tiny_yolo(), "--to", "int8", "--target", "qnn", "--calibrate", photos(4)).stderr
    assert "objects agree" in said
    assert_runs_wholly_without_float16("model.onnx", "model_int8.onnx", "photos/0.bmp", 0.5)


@pytest.mark.slow
@pytest.mark.usefixtures("_qnn")
def test_so_does_a_real_yolo(data):
    original = data / "models/yolo11n_320.onnx"
    convert(original, "--to", "int8", "--target", "qnn", "--calibrate", data / "coco/images", "--samples", 20)
    assert_runs_wholly_without_float16(original, "yolo11n_320_int8.onnx", data / "images/bus.jpg", 0.6)


def test_int8_keeps_an_oriented_models_angles_in_floats():
    said = convert(tiny_yolo(oriented=True), "--to", "int8", "--calibrate", photos(2)).stderr
    assert "objects agree" in said
    assert "dense layers" not in said
    nodes = onnx.load("model_int8.onnx").graph.node
    producers = {name: node.op_type for node in nodes for name in node.output}
    assert {producers[node.input[0]] for node in nodes if node.op_type == "Conv"} == {"DequantizeLinear"}
    assert {producers[node.input[0]] for node in nodes if node.op_type in ("Cos", "Sin")} == {"Mul"}

    wanted, found = (
        run(model, "photos/0.bmp", "--iou", 1)[0]["detections"] for model in ("model.onnx", "model_int8.onnx")
    )
    assert np.ptp([one["angle"] for one in wanted[:20]]) > 0.5
    for one in wanted[:20]:
        match = min(found, key=lambda other: np.abs(np.subtract(other["corners"], one["corners"])).max())
        assert np.array(match["corners"]) == pytest.approx(np.array(one["corners"]), abs=8)
        assert match["angle"] == pytest.approx(one["angle"], abs=0.05)


def test_int8_keeps_the_runtimes_chatter_out_of_the_log():
    model = onnx.load(tiny_yolo())
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32([1]), "unused"))
    onnx.save(model, "model.onnx")
    said = convert("model.onnx", "--to", "int8", "--calibrate", photos(), "--samples", 2).stderr
    assert all(line.startswith("inferry: ") for line in said.splitlines()), said


def test_int8_feeds_other_inputs_and_calibrates_from_video():
    text = """g (float16[N,16,16,3] x, float16[1] gain) => (float16[N,3] y) <float16[3,3] w = {15360,0,0,0,15360,0,0,0,15360}> {
        mean = ReduceMean<axes = [1, 2], keepdims = 0>(x)
        scaled = Mul(mean, gain)
        y = MatMul(scaled, w) }"""
    flags = ["--constants", "gain=40", "--std", 255, "--mean", 0]
    convert(save_model(text), "--to", "int8", "--calibrate", video(frames=40), "-o", "out/", *flags)
    wanted, found = (
        run(*model, "clip.mp4")[0]["classes"][0]
        for model in (["model.onnx", *flags], ["out/model_int8.onnx"])
    )
    assert found == pytest.approx(wanted, abs=0.05)


@pytest.mark.slow
def test_int8_loses_little_accuracy(data):
    original = data / "models/yolov8n.onnx"
    convert(original, "--to", "int8", "--calibrate", data / "coco/images")
    labelled = ["--coco", data / "coco/instances.json", data / "coco/images", "--json"]
    before, after = (
        json.loads(command("eval", "-m", model, *labelled).stdout)["map50_95"]
        for model in (original, "yolov8n_int8.onnx")
    )
    assert before - after <= 0.015


@pytest.mark.slow
def test_int8_is_gentler_with_a_model_that_needs_it(data):
    said = convert(
        data / "models/yolox_nano.onnx", "--to", "int8", "--calibrate", data / "coco/images", "--samples", 20
    ).stderr
    assert "only its dense layers" in said
    assert run("yolox_nano_int8.onnx", data / "images/dog.jpg", "--classes", "dog")[0]["detections"]
