"""The built-in engine as an ordinary backend. tests/builtin and tests/python/test_builtin.py try its ops."""

import numpy as np
import pytest

from helpers import (
    assert_same_detections,
    colour_model,
    error_of,
    inferry,
    lines_of,
    photos,
    picture,
    run,
    save_model,
    values_of,
)

STRICT = ("-r", "builtin", "--strict")


@pytest.mark.parametrize("name", ["yolov8n", "yolo11n_320", "yolo26n", "yolov5n_fp16", "yolov8n-seg_320"])
def test_it_finds_what_onnx_runtime_finds(data, name):
    model, bus = data / f"models/{name}.onnx", data / "images/bus.jpg"
    [ours], [theirs] = run(model, bus, *STRICT), run(model, bus, "-r", "onnxruntime")
    assert ours["runtime"] == "builtin:cpu"
    is_half = name.endswith("fp16")
    assert_same_detections(ours["detections"], theirs["detections"], *((5e-3, 1) if is_half else ()))


def test_each_picture_of_a_batch_gets_its_own_answer():
    photos(10)
    model = colour_model(batch="N")
    ours, theirs = (
        run(model, "photos", "--batch", 4, "--task", "raw", "--strict", "-r", runtime)
        for runtime in ("builtin", "onnxruntime")
    )
    np.testing.assert_allclose([values_of(r) for r in ours], [values_of(r) for r in theirs], atol=1e-5)


def test_a_missing_op_is_named_and_the_next_runtime_takes_over():
    model = save_model("g (float[1,3,8,8] x) => (float[1,3,8,8] y) { y = Sin(x) }")
    done = inferry("run", "-m", model, picture(), "--task", "raw", "-r", "builtin")
    assert "cannot use builtin:cpu" in done.stderr
    assert "it lacks the op Sin" in done.stderr
    assert lines_of(done.stdout)[0]["runtime"] != "builtin:cpu"
    assert "it lacks the op Sin" in error_of("run", "-m", model, picture(), "--task", "raw", *STRICT)


def test_custom_ops_run_inside_it_also_from_an_engine_file(data):
    values = np.random.default_rng(0).uniform(-4, 4, (2, 1, 3, 3, 3)).astype(np.float32)
    np.savez("in.npz", x=values[0], i=values[1])
    model, ops = data / "models/hswish_mrelu.onnx", ("-p", "example-ops")
    inferry("build", "-m", model, *ops, *STRICT, "-o", "net.ferry", "--no-portable")
    [expected] = run(model, "in.npz", *ops, "-r", "onnxruntime")
    for [result] in (run(model, "in.npz", *ops, *STRICT), run("net.ferry", "in.npz", *ops)):
        assert result["runtime"] == "builtin:cpu"
        [name] = expected["outputs"]
        np.testing.assert_allclose(values_of(result, name), values_of(expected, name), atol=1e-6)


def test_a_specialised_detector_runs_from_an_engine_file_and_from_the_cache(data):
    model, bus = data / "models/yolo11n_320.onnx", data / "images/bus.jpg"
    first = run(model, bus, *STRICT)
    again = inferry("run", "-m", model, bus, *STRICT, "-v")
    assert "took from the cache" in again.stderr
    inferry("build", "-m", model, *STRICT, "-o", "net.ferry", "--no-portable")
    assert lines_of(again.stdout) == first == run("net.ferry", bus)


def test_unknown_instructions_are_refused_with_those_that_there_are():
    arguments = ("-m", colour_model(), picture(), *STRICT, "--set", "builtin.instructions=abacus")
    assert "use one of" in error_of("run", *arguments, status=2)
