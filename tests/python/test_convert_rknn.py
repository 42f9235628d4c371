"""convert --to rknn."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest

import inferry
from converting import convert
from helpers import (
    ROOT,
    assert_same_detections,
    colour_model,
    error_of,
    photos,
    run,
)
from test_specialisation import tiny_yolo

RKNN_PYTHON = ROOT / ".deps/rknn/bin/python"


def test_rknn_gets_a_cut_graph_plain_pixels_and_the_recipe(toolkit, monkeypatch):
    monkeypatch.setenv("FAULT", "rule")
    flags = {"mean": "10,20,30", "std": "200", "color": "bgr", "labels": 'a "b",c,d'}
    said = convert(
        tiny_yolo(), *toolkit, "--calibrate", photos(1), *(f"--{k}={v}" for k, v in flags.items())
    ).stderr
    assert "warning: rknn-toolkit2 says: an op runs on the CPU\n" in said
    assert "objects agree between the simulator and the original" in said
    given = json.loads(Path("model_rk3588.rknn").read_text())
    assert (given["target_platform"], given["disable_rules"]) == ("rk3588", ["a_rule"])
    assert not Path("model_rk3588.toml").exists()

    normalised = (np.load("kept/calibration0.npy").transpose(0, 2, 3, 1) - given["mean_values"]) / given[
        "std_values"
    ]
    wanted = inferry.Model("model.onnx", **flags).preprocess("photos/0.bmp").transpose(0, 2, 3, 1)
    np.testing.assert_allclose(normalised, wanted, atol=0.51 / 200)

    assert len(onnx.load("kept/model.onnx").graph.output) == 6
    Path("embedded.toml").write_text(given["custom_string"])
    found = run(
        "kept/model.onnx", "photos", "--recipe-file", "embedded.toml", "--mean", flags["mean"], "--std", 200
    )
    original = run("model.onnx", "photos", "--as-exported", *(f"--{k}={v}" for k, v in flags.items()))
    assert_same_detections(found[0]["detections"], original[0]["detections"])
    assert {one["label"] for one in found[0]["detections"]} <= {'a "b"', "c", "d"}


@pytest.mark.parametrize(
    ("fault", "said"), [("zeros", "only 0 of"), ("crash", "rknn-toolkit2 failed (ValueError")]
)
def test_a_spoilt_rknn_is_not_written(toolkit, monkeypatch, fault, said):
    monkeypatch.setenv("FAULT", fault)
    Path("model_rk3588.rknn").write_text("an earlier one")
    assert said in error_of("convert", "-m", tiny_yolo(), *toolkit, "--calibrate", photos(2))
    assert Path("model_rk3588.rknn").read_text() == "an earlier one"
    if fault == "zeros":
        assert "test pattern" in error_of("convert", "-m", "model.onnx", *toolkit)
        assert (
            "warning: only 0 of"
            in convert("model.onnx", *toolkit, "--calibrate", "photos", "--no-check").stderr
        )


def test_labels_that_do_not_fit_lie_beside_it_and_the_users_recipe_is_kept(toolkit):
    names = [letter * 400 for letter in "äbc"]
    Path("names.txt").write_text("\n".join(names))
    convert(colour_model(), *toolkit, "--labels", "names.txt", "-o", "net.rknn")
    assert "labels" not in json.loads(Path("net.rknn").read_text())["custom_string"]
    assert inferry.Model("model.onnx", recipe_file="net.toml").recipe["labels"] == names

    Path("own.toml").write_text('color = "bgr"')
    assert "other values for color" in error_of(
        "convert", "-m", "model.onnx", *toolkit, "-o", "own.rknn", status=2
    )
    assert Path("own.toml").read_text() == 'color = "bgr"'


@pytest.mark.slow
@pytest.mark.parametrize("name", ["yolov5n_fp16", "yolov8n", "yolo11n_320"])
def test_rockchips_toolkit_converts_and_its_simulator_agrees(data, name):
    if not RKNN_PYTHON.exists():
        pytest.skip("rknn-toolkit2 is absent; `scripts/setup.sh rknn` installs it")
    arguments = ["--to", "rknn", "--target", "rk3588", "--calibrate", data / "coco/images", "--samples", 20]
    said = convert(data / f"models/{name}.onnx", *arguments, "--python", RKNN_PYTHON).stderr
    print(said)
    assert "objects agree between the simulator and the original, in 12 pictures" in said
    written = Path(f"{name}_rk3588.rknn").read_bytes()
    assert written.startswith(b"RKNN")
    assert b"letterbox" in written
