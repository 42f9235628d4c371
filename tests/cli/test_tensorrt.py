"""TensorRT on a GPU, and how it gives way where there is none."""

import functools
import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pytest

from helpers import assert_same_detections, colour_model, error_of, inferry, lines_of, picture, run, values_of

LIBRARY = os.environ.get("INFERRY_TENSORRT_LIBRARY", "")


@pytest.fixture(autouse=True)
def _library(_isolated, monkeypatch):
    monkeypatch.setenv("INFERRY_TENSORRT_LIBRARY", LIBRARY)


@functools.cache
def status():
    return next(
        one
        for one in json.loads(inferry("devices", "--json").stdout)["runtimes"]
        if one["name"] == "tensorrt"
    )


@pytest.fixture
def _gpu():
    if not status()["usable"]:
        pytest.skip(f"tensorrt: {status()['problem']}")


def test_without_a_gpu_it_gives_its_reason_and_falls_back():
    if status()["usable"]:
        pytest.skip("there is a GPU")
    done = inferry("run", "-m", colour_model(), picture(), "-r", "tensorrt")
    assert status()["problem"] in done.stderr
    assert lines_of(done.stdout)[0]["runtime"].endswith(":cpu")
    Path("net.engine").write_bytes(b"\x02\0\0\0{}ftrt" + bytes(100))
    assert status()["problem"] in error_of("run", "-m", "net.engine", "picture.png")


@pytest.mark.usefixtures("_gpu")
@pytest.mark.parametrize("preprocess", ["gpu", "cpu"])
@pytest.mark.parametrize("name", ["yolo11n_320.onnx", "yolov5n_fp16.onnx"])
def test_yolo(data, name, preprocess):
    model, photo = data / "models" / name, data / "images/bus.jpg"
    options = [
        "--conf",
        0.5,
        "--as-exported",
        "--strict",
        "--set",
        f"tensorrt.preprocess={preprocess}",
        "--set",
        "tensorrt.level=0",
    ]
    (found,) = run(model, photo, "-r", "tensorrt", *options)
    assert found["runtime"] == "tensorrt:gpu"
    assert_same_detections(
        found["detections"], run(model, photo, "-r", "onnxruntime", *options)[0]["detections"], 0.02, 3
    )


@pytest.mark.usefixtures("_gpu")
@pytest.mark.parametrize("form", ["kernel", "lowering"])
def test_custom_ops_run_from_an_engine_file(data, form):
    np.savez("in.npz", x=np.full((1, 3, 3, 3), 0.25, np.float32), i=np.zeros((1, 3, 3, 3), np.float32))
    options = ["-p", "example-ops", "-r", "tensorrt", "--strict"]
    inferry(
        "build",
        "-m",
        data / "models/hswish_mrelu.onnx",
        *options,
        "--ops",
        form,
        "--no-portable",
        "-o",
        "net.ferry",
    )
    assert values_of(run("net.ferry", *options, "in.npz")[0], "6") == pytest.approx(3.7854168, abs=1e-6)


@pytest.mark.usefixtures("_gpu")
def test_a_plan_with_a_prefix_and_a_dynamic_batch():
    inferry(
        "build",
        "-m",
        colour_model(batch="N"),
        "-r",
        "tensorrt",
        "--strict",
        "--set",
        "tensorrt.max_batch=2",
        "-o",
        "net.ferry",
    )
    with zipfile.ZipFile("net.ferry") as archive:
        plan = archive.read("onnx/compiled/1.bin")
    prefix = json.dumps(
        {"names": {0: "red", 1: "green", 2: "blue"}, "stride": 1, "task": "classify"}
    ).encode()
    Path("net.engine").write_bytes(len(prefix).to_bytes(4, "little") + prefix + plan)
    results = run("net.engine", picture("a.png", (0, 200, 0)), picture("b.png", (0, 0, 200)), "--batch", 2)
    assert {one["source"]: one["classes"][0]["label"] for one in results} == {
        "a.png": "green",
        "b.png": "blue",
    }
    assert 'no output "z"' in error_of("run", "-m", "net.engine", "a.png", "--outputs", "z")
