"""TensorRT on the stand-ins and on a GPU, and how it gives way where there is none."""

import functools
import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pytest

from helpers import (
    assert_same_detections,
    colour_model,
    error_of,
    inferry,
    lines_of,
    picture,
    run,
    save_model,
    values_of,
)
from nvidia import CUDA_OPS, STRICTLY, use_nvidia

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


@pytest.fixture(params=["10.3", "11.0", "gpu"])
def kernels(request, monkeypatch):
    """Chooses the stand-in of that version or the GPU, and gives the arguments for the bundled ops' CUDA kernels."""
    if request.param != "gpu":
        use_nvidia(monkeypatch, request.param)
        return CUDA_OPS
    if not status()["usable"]:
        pytest.skip(f"tensorrt: {status()['problem']}")
    return ["--ops", "kernel"]


def test_without_a_gpu_it_gives_its_reason_and_falls_back():
    if status()["usable"]:
        pytest.skip("there is a GPU")
    done = inferry("run", "-m", colour_model(), picture(), "-r", "tensorrt")
    assert status()["problem"] in done.stderr
    assert lines_of(done.stdout)[0]["runtime"].endswith(":cpu")
    Path("net.engine").write_bytes(b"\x02\0\0\0{}ftrt" + bytes(100))
    assert status()["problem"] in error_of("run", "-m", "net.engine", "picture.png")


@pytest.mark.usefixtures("kernels")
@pytest.mark.parametrize(
    ("name", "preprocess"),
    [
        ("yolo11n_320.onnx", "gpu"),
        pytest.param("yolo11n_320.onnx", "cpu", marks=pytest.mark.slow),
        pytest.param("yolov5n_fp16.onnx", "gpu", marks=pytest.mark.slow),
        pytest.param("yolov5n_fp16.onnx", "cpu", marks=pytest.mark.slow),
    ],
)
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
    (wanted,) = run(model, photo, "-r", "onnxruntime", *options)
    done = inferry("run", "-m", model, photo, photo, "-r", "tensorrt", "--workers", 1, *options)
    assert "warning" not in done.stderr
    for found in lines_of(done.stdout):  # The second is replayed and sifted.
        assert found["runtime"] == "tensorrt:gpu"
        assert_same_detections(found["detections"], wanted["detections"], 0.02, 3)


@pytest.mark.parametrize("precision", ["float32", "float16"])
def test_leaky_relu_runs_its_cuda_kernel_from_an_engine_file(kernels, precision):
    model = save_model(
        "g (float[1,N] x) => (float[1,N] y) { a = Neg(x)  b = LeakyReLU<alpha = 0.5>(a)  y = Neg(b) }"
    )
    options = [*STRICTLY, *kernels]
    log = inferry(
        "build", "-m", model, *options, "--precision", precision, "--no-portable", "-o", "net.ferry"
    ).stderr
    assert "no CUDA kernel" not in log
    Path(model).unlink()
    inputs = [np.arange(length, dtype=np.float32)[None] - 150 for length in (300, 300, 300, 7)]
    for index, values in enumerate(inputs):
        np.save(f"{index}.npy", values)
    done = inferry("run", "-m", "net.ferry", *options, "--workers", 1, *(f"{i}.npy" for i in range(4)))
    assert "warning" not in done.stderr
    found = {one["source"]: values_of(one).tolist() for one in lines_of(done.stdout)}
    assert found == {f"{i}.npy": np.where(x > 0, x / 2, x).tolist() for i, x in enumerate(inputs)}


def test_the_bundled_ops_agree_with_their_twins(kernels):
    shapes = ["--input", "2x4x9x11", "--input", "2x27x9x11", "--input", "5x4x3x3", "--input", "5"]
    report = inferry("check-op", "DCNv2", *shapes, *kernels[:-2], "-r", "tensorrt").stdout
    agreeing = {line[:32].strip() for line in report.splitlines() if " agrees " in line}
    assert {"tensorrt kernel", "CUDA kernel"} <= agreeing


@pytest.mark.usefixtures("kernels")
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


@pytest.mark.usefixtures("kernels")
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


@pytest.mark.usefixtures("kernels")
def test_an_op_finds_its_weights_in_the_plan():
    model = save_model("g (float[1,3] x) => (float[1,3] y) <float[1] bias = {0.5}> { y = MReLU(x, bias) }")
    options = [*STRICTLY, "-p", "example-ops"]
    inferry("build", "-m", model, *options, "--ops", "kernel", "--no-portable", "-o", "net.ferry")
    np.save("x.npy", np.float32([[-1, 0, 2]]))
    assert values_of(run("net.ferry", "x.npy", *options)[0]).tolist() == [[0.5, 0.5, 2.5]]
