"""convert --to dlc."""

import os
import re
import signal
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

import inferry
from converting import convert, executable
from helpers import (
    INFERRY,
    assert_same_detections,
    call,
    colour_model,
    error_of,
    photos,
    run,
)
from helpers import inferry as command
from inferry._convert import graph
from models import limited_to, wait_until
from test_specialisation import tiny_yolo


def test_custom_ops_and_new_opsets_are_lowered():
    text = """<ir_version: 10, opset_import: ["" : 21, "inferry" : 1]> g (float[1,8,8,3] x) => (float[1,3] y) {
        a = inferry.HSwish(x)
        b = Gelu<approximate = "tanh">(a)
        rows, more = Split<axis = 1, num_outputs = 2>(b)
        scales = Constant<value = float[4] {1, 2, 1, 1}>()
        taller = Resize<mode = "linear", antialias = 0>(more, , scales)
        c = Gelu(taller)
        axes = Constant<value = int64[2] {1, 2}>()
        y = ReduceMean<keepdims = 0>(c, axes) }"""
    onnx.save(onnx.parser.parse_model(text), "model.onnx")
    Path("model.toml").write_text('task = "classify"')
    convert("model.onnx", "--to", "dlc", "--calibrate", photos(1))
    written = onnx.load("model_int8_dlc/model.onnx")
    onnx.checker.check_model(written, full_check=True)
    assert ([(entry.domain, entry.version) for entry in written.opset_import], written.ir_version) == (
        [("", 17)],
        8,
    )
    scores = [
        inferry.Model(path).predict("photos/0.bmp").scores
        for path in ("model.onnx", "model_int8_dlc/model.onnx")
    ]
    np.testing.assert_allclose(*scores, atol=1e-5)
    assert graph.shape_of(written.graph.input[0]) == [1, 3, 8, 8]

    onnx.save(onnx.parser.parse_model(text.replace("antialias = 0", "antialias = 1")), "model.onnx")
    assert "Resize cannot have antialias in opset 17" in error_of(
        "convert", "-m", "model.onnx", "--to", "dlc"
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["yolov5n_fp16", "yolov8n", "yolo11n_320", "yolo26n", "yolox_nano", "yolov8n-seg_320"]
)
def test_real_models_are_prepared_for_qualcomm(data, name):
    said = convert(
        data / f"models/{name}.onnx", "--to", "dlc", "--calibrate", data / "images", "-o", "net.dlc"
    ).stderr
    assert re.search(r" (\d+) of \1 objects agree", said)
    onnx.checker.check_model("net_dlc/model.onnx", full_check=True)


@pytest.mark.parametrize("tools", ["qairt-converter qairt-quantizer", "snpe-onnx-to-dlc snpe-dlc-quantize"])
def test_dlc_prints_the_commands_that_it_runs_where_the_sdk_is(tools, monkeypatch, tmp_path):
    for variable in ("QAIRT_SDK_ROOT", "SNPE_ROOT", "QNN_SDK_ROOT"):
        monkeypatch.delenv(variable, raising=False)
    # Each stand-in adds its arguments to the file that it read.
    stand_in = '#!/bin/sh\nfor last; do :; done\n{ [ "$1" != --input_dlc ] || cat "$2"; echo "${0##*/} $*"; } > "$last"'
    for tool in [*tools.split(), "snpe-dlc-graph-prepare"]:
        executable(f"sdk/bin/x86_64-linux-clang/{tool}", stand_in)
    arguments = ["--to", "dlc", "--target", "sm8550", "--calibrate", photos(1), "-o", "it's here/net.dlc"]
    printed = convert(tiny_yolo(), *arguments).stdout
    folder = Path("it's here/net_dlc")
    [raw] = (folder / "calibration.txt").read_text().split()
    wanted = inferry.Model("model.onnx").preprocess("photos/0.bmp").transpose(0, 2, 3, 1)
    np.testing.assert_array_equal(np.fromfile(folder / raw, np.float32), wanted.ravel())
    original = run("model.onnx", "photos", "--as-exported")[0]["detections"]
    assert_same_detections(run(folder / "model.onnx", "photos")[0]["detections"], original)
    assert (folder / "model.toml").read_text() == Path("it's here/net.toml").read_text()

    monkeypatch.setenv("SNPE_ROOT", "sdk")
    assert convert("model.onnx", *arguments).stdout == ""
    made = Path("it's here/net.dlc").read_text()
    assert [line.split()[0] for line in made.splitlines()] == [*tools.split(), "snpe-dlc-graph-prepare"]
    if tools.startswith("qairt"):
        Path("it's here/net.dlc").unlink()
        monkeypatch.setenv("PATH", str(tmp_path / "sdk/bin/x86_64-linux-clang"), prepend=":")
        call("sh", "-c", printed)
        assert Path("it's here/net.dlc").read_text() == made


def test_a_dlcs_recipe_serves_the_original_beside_it_too():
    before = run(tiny_yolo(), photos(1))
    convert("model.onnx", "--to", "dlc", "-o", "model.dlc")
    assert "yolov8" in Path("model.toml").read_text()
    assert run("model.onnx", "photos") == before


@pytest.mark.slow
def test_a_dlcs_anchors_may_lie_beside_the_original(data):
    Path("net.onnx").write_bytes((data / "models/yolov5n_fp16.onnx").read_bytes())
    before = run("net.onnx", data / "images/dog.jpg")
    convert("net.onnx", "--to", "dlc", "-o", "net.dlc")
    assert "anchors" in Path("net.toml").read_text()
    assert run("net.onnx", data / "images/dog.jpg") == before


def everything_below(folder):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def test_a_full_disk_leaves_the_converters_earlier_inputs_whole():
    arguments = [
        "convert",
        "-m",
        colour_model(),
        "--to",
        "dlc",
        "--calibrate",
        photos(2),
        "-o",
        "out/net.dlc",
    ]
    command(*arguments)
    before = everything_below("out")
    said = error_of(*arguments, "--color", "bgr", preexec_fn=limited_to(700))  # A picture takes 768 bytes.
    assert "out/net_dlc: " in said
    assert everything_below("out") == before
    command(*arguments, "--float")
    assert sorted(os.listdir("out/net_dlc")) == ["model.onnx", "model.toml"]  # noqa: PTH208


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGHUP])
def test_an_interrupted_converter_leaves_nothing_half_written(ending, monkeypatch, tmp_path):
    slow_tool = '#!/bin/sh\nfor last; do :; done\necho half > "$last"\nexec sleep 600'
    executable("sdk/bin/x86_64-linux-clang/qairt-converter", slow_tool)
    monkeypatch.setenv("QAIRT_SDK_ROOT", "sdk")
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    arguments = [INFERRY, "convert", "-m", colour_model(), "--to", "dlc", "-o", "out/net.dlc"]
    with subprocess.Popen(arguments, preexec_fn=lambda: signal.signal(ending, signal.SIG_DFL)) as process:
        wait_until(Path("out/net_dlc/converted.dlc").exists)
        process.send_signal(ending)
    assert process.returncode == 128 + ending
    assert {path.name for path in everything_below("out")} == {"net_dlc", "model.onnx", "model.toml"}
    assert not everything_below("tmp")
