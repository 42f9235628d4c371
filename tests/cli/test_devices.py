"""Runtimes that this machine lacks, and the check of those that it has."""

import json
import shutil

import pytest

from helpers import BUILD, RUNTIMES, call, colour_model, error_of, inferry, lines_of, picture
from simulated import convert, echo_model, use_simulators


@pytest.fixture
def _no_vendor_libraries():
    usable = [
        one["name"] for one in json.loads(inferry("devices", "--json").stdout)["runtimes"] if one["usable"]
    ]
    if set(usable) - {*RUNTIMES, "builtin"}:
        pytest.skip("this machine has an accelerator")


@pytest.mark.usefixtures("_no_vendor_libraries")
def test_absent_runtimes_fall_back_with_their_reasons():
    command = ["run", "-m", colour_model(), picture()]
    assert "warning" not in inferry(*command).stderr
    command += ["-r", "snpe:dsp,rknn,qnn,tensorrt"]
    done = inferry(*command)
    assert lines_of(done.stdout)[0]["runtime"].endswith(":cpu")
    for text in (done.stderr, error_of(*command, "--strict")):
        for reason in ("libSNPE.so", "librknnrt.so", "onnxruntime-qnn", "tensorrt"):
            assert reason in text


@pytest.mark.usefixtures("_no_vendor_libraries")
@pytest.mark.parametrize(
    ("file", "kind", "cure"),
    [
        ("multiple_input_demo_rk3588.rknn", "RKNN", "INFERRY_RKNN_LIBRARY"),
        ("mnist.dlc", "DLC", "INFERRY_SNPE_LIBRARY"),
        ("mnist.engine", "TensorRT plan", "NVIDIA"),
    ],
)
def test_a_compiled_file_is_known_by_its_content(data, file, kind, cure):
    shutil.copy(data / "models/vendor" / file, "misnamed.onnx")
    error = error_of("run", "-m", "misnamed.onnx", picture())
    assert f"this {kind} file" in error
    assert error.count(cure) == 1


def test_a_runtime_that_takes_no_onnx_says_how_to_convert(monkeypatch):
    use_simulators(monkeypatch)
    assert "warning" not in inferry("run", "-m", colour_model(), picture()).stderr
    log = inferry("run", "-m", "model.onnx", "picture.png", "-r", "snpe:dsp,rknn").stderr
    assert "--to dlc" in log
    assert "--to rknn" in log


def checks_of(*arguments, status=0):
    report = json.loads(inferry("devices", "--test", "--json", *arguments, status=status).stdout)
    return {device["name"]: device["checks"] for device in report["devices"]}


def test_the_devices_that_are_here_pass():
    report = inferry("devices", "--test").stdout
    for runtime in RUNTIMES:
        assert f"### {runtime}:cpu" in report
    assert report.count("- passed: a convolution\n") >= len(RUNTIMES)
    assert "FAILED" not in report
    assert "no device" in error_of("devices", "--test", "-r", "abacus", status=2)


def test_boards_are_checked_with_the_user_s_model(monkeypatch):
    use_simulators(monkeypatch)
    assert "-m" in checks_of("-r", "rknn:npu", status=1)["rknn:npu"][0]["problem"]
    models = [
        "-m",
        convert(echo_model(), "net.rknn", quantized=1, std=255),
        "-m",
        convert("net.onnx", "net.dlc", quantized=1),
    ]
    checks = checks_of("-r", "rknn:npu,snpe:dsp", *models)
    assert [len(checks["rknn:npu"]), len(checks["snpe:dsp"])] == [8, 6]

    monkeypatch.setenv("SIMULATOR_FAIL", "rknn_inputs_set:1")
    failed = [
        check["what"]
        for check in checks_of("-r", "rknn:npu", *models, status=1)["rknn:npu"]
        if check["ran"] and not check["passed"]
    ]
    assert failed == ["net.rknn: with rknn.zero_copy=false"]
    deaf = convert("net.onnx", "deaf.rknn", quantized=1, std=1e9)
    assert not checks_of("-r", "rknn:npu", "-m", deaf, status=1)["rknn:npu"][1]["passed"]


@pytest.mark.parametrize(("file", "runtime"), [("net.rknn", "rknn:npu"), ("net.dlc", "snpe:dsp+gpu+cpu")])
def test_the_example_runs_on_each_board(monkeypatch, file, runtime):
    use_simulators(monkeypatch)
    convert(colour_model(), file, quantized=1)
    assert f"ran on {runtime}," in call(BUILD / "examples/boards", picture(), file, "model.onnx").stdout
