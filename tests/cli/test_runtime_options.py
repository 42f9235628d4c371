"""An option that a runtime cannot honour is never dropped without a word."""

import pytest

from helpers import RUNTIMES, colour_model, error_of, inferry, picture


@pytest.mark.skipif("openvino" not in RUNTIMES, reason="it is not built")
def test_openvino_refuses_options():
    options = ["-r", "openvino", "--set", "openvino.streams=2"]
    assert "openvino.streams" in error_of("run", "-m", colour_model(), picture(), *options, status=2)


@pytest.mark.skipif("onnxruntime" not in RUNTIMES, reason="it is not built")
def test_onnxruntime_warns_once_however_many_parts_it_compiles(data):
    options = ["-r", "onnxruntime", "--set", "onnxruntime.device_id=1", "--precision", "float16"]
    log = inferry("run", "-m", data / "models/yolo11n_320.onnx", picture(), *options).stderr
    assert log.count("onnxruntime.device_id") == log.count("setting for precision") == 1
