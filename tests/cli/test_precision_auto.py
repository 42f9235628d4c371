"""`--precision auto` gives float32's results until a faster precision has agreed with them."""

from pathlib import Path

import numpy as np
import pytest

from helpers import RUNTIMES, assert_same_detections, inferry, lines_of, picture, run, save_model, values_of
from rivals import install, laborious_identity, tensors

AUTO = ("--precision", "auto", "--workers", "1")


def exact_and_log(runtime, count=14, blank=0):
    """Which results have all their digits."""
    names, values = tensors(count, blank)
    done = inferry("run", "-m", laborious_identity(), *names, "-r", runtime, *AUTO)
    found = np.float32([values_of(result) for result in lines_of(done.stdout)])
    assert found == pytest.approx(values, rel=0.01)
    return np.isclose(found, values, rtol=1e-5).all(axis=(1, 2)).tolist(), done.stderr


def test_it_takes_over_once_it_has_agreed_and_says_so(monkeypatch):
    install(monkeypatch, "quick")
    exact, log = exact_and_log("quick")
    assert exact == [True] * 9 + [False] * 5
    assert log.count("--precision auto takes bfloat16 on quick:cpu") == 1


def test_blank_inputs_prove_nothing(monkeypatch):
    install(monkeypatch, "quick")
    assert exact_and_log("quick", count=30, blank=20)[0] == [True] * 27 + [False] * 3


def test_one_that_gives_other_results_is_never_used(monkeypatch):
    install(monkeypatch, "coarse")
    exact, log = exact_and_log("coarse")
    assert all(exact)
    assert "takes float32: bfloat16 on coarse:cpu gives other results (tensor_error 0.500)" in log
    assert "warning" not in log


def test_a_runtime_without_a_lower_precision_stays_as_it_is():
    exact, log = exact_and_log("onnxruntime", count=3)
    assert all(exact)
    assert "takes float32: onnxruntime:cpu has no faster one" in log
    assert "warning" not in log


def test_under_auto_the_next_fastest_runtime_is_tried(monkeypatch):
    install(monkeypatch, "coarse", "quick")
    monkeypatch.setenv("INFERRY_TIMING", "wait")
    names, values = tensors(24)
    Path("run.toml").write_text(f'[[model]]\npath = "{laborious_identity()}"\nprecision = "auto"\n')
    done = inferry("run", "--config", "run.toml", *names, "--workers", "1")
    results = lines_of(done.stdout)
    assert [results[0]["runtime"], results[-1]["runtime"]] == ["onnxruntime:cpu", "quick:cpu"]
    assert np.float32([values_of(result) for result in results]) == pytest.approx(values, rel=0.01)
    assert "takes bfloat16 on quick:cpu" in done.stderr


def test_a_model_with_state_is_left_alone():
    model = save_model(
        "g (float[1,4] x, float[1,4] h) => (float[1,4] y, float[1,4] n) { y = Add(x, h) n = Neg(y) }"
    )
    log = inferry("run", "-m", model, *tensors(3)[0], "--feedback", "n=h", *AUTO).stderr
    assert log.count("leaves its precision as it is: its state") == 1


@pytest.mark.skipif("openvino" not in RUNTIMES, reason="it is not built")
def test_a_detector_is_judged_by_frames_with_objects(data):
    model, photo = data / "models/yolo11n_320.onnx", data / "images/bus.jpg"
    options = ["-r", "openvino", "--as-exported"]
    log = inferry("run", "-m", model, *[picture()] * 12, *options, *AUTO).stderr
    if "has no faster one" in log:
        pytest.skip("this processor has no lower precision")
    assert "--precision auto takes" not in log

    done = inferry("run", "-m", model, *[photo] * 34, *options, *AUTO)
    assert done.stderr.count("--precision auto takes") == 1
    (wanted,) = run(model, photo, *options)
    results = lines_of(done.stdout)
    assert results[8]["detections"] == wanted["detections"]
    assert_same_detections(results[-1]["detections"], wanted["detections"], score=0.03, pixels=8)
