"""Models and environments for the simulators in tests/simulators."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from helpers import BUILD, INFERRY, colour_model, ffmpeg, lines_of, run, save_model

SIMULATORS = BUILD / "tests/simulators"
YOLOV5_LAYERS = [f"/model.24/m.{level}/Conv" for level in range(3)]
YOLOV5_TENSORS = [f"{layer}_output_0" for layer in YOLOV5_LAYERS]


def use_simulators(monkeypatch, age="current"):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(SIMULATORS / age))
    monkeypatch.setenv("INFERRY_RKNN_CHIP", "rk3588")
    monkeypatch.setenv("SIMULATOR_LOG", str(Path("simulator.log").absolute()))
    monkeypatch.delenv("ADSP_LIBRARY_PATH", raising=False)


def convert(model, path, **settings):
    magic = b"RKNN" if path.endswith(".rknn") else b"PK\3\4dlc.metadata"
    header = json.dumps({key.replace("__", "."): str(value) for key, value in settings.items()})
    Path(path).write_bytes(magic + header.encode() + b"\n" + Path(model).read_bytes())
    return path


def logged(start=""):
    """What the simulator has logged since this was last asked."""
    log = Path("simulator.log")
    lines = log.read_text().splitlines()
    log.unlink()
    return [line for line in lines if line.startswith(start)]


def echo_model(shape="1,3,6,10"):
    """Gives its picture back. Its rows are not as wide as an NPU likes them."""
    return save_model(f"g (float[{shape}] x) => (float[{shape}] y) {{ y = Relu(x) }}", "net.onnx")


def noise(path="noise.png", size=(10, 6)):
    pixels = np.random.default_rng(1).integers(0, 256, (size[1], size[0], 3), np.uint8)
    Image.fromarray(pixels).save(path)
    return pixels / 255


def assert_same_objects(found, wanted, least=0.5):
    """As far as 8 bits allow."""
    confident = [one for one in wanted if one["score"] > least]
    assert len(confident) >= 3
    assert len([one for one in found if one["score"] > least + 0.1]) <= len(confident)
    for one in confident:
        twin = min(found, key=lambda other: np.abs(np.subtract(other["box"], one["box"])).max())
        assert twin["class"] == one["class"]
        assert twin["score"] == pytest.approx(one["score"], abs=0.06)
        assert twin["box"] == pytest.approx(
            one["box"], abs=0.06 * max(np.subtract(one["box"][2:], one["box"][:2]))
        )


def survive_each_failure(monkeypatch, arguments, check):
    """Fails each function that the run calls, in turn. It must end with the right result or one error."""
    command = [INFERRY, "run", "--strict", *arguments]
    monkeypatch.setenv("INFERRY_CACHE_MB", "0")
    subprocess.run(command, capture_output=True, check=True)
    functions = {line for line in logged() if " " not in line}
    errors = {}
    for function in sorted(functions):
        monkeypatch.setenv("SIMULATOR_FAIL", f"{function}:1")
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert done.returncode in (0, 1), f"{function}: {done.stderr}"
        if done.returncode == 0:
            check(lines_of(done.stdout)[0])
        else:
            (errors[function],) = [line for line in done.stderr.splitlines() if ": error: " in line]
    return functions, errors


def changing_colours(frames):
    """A clip whose frames all differ, with what net.onnx and its recipe, which all formats share, make of it."""
    clip = ffmpeg("-f", "lavfi", "-i", "color=red:size=32x32,hue=h=n*8", "-frames:v", frames, "clip.mp4")
    Path("net.toml").write_text('mean = [0, 0, 0]\nstd = [255, 255, 255]\nactivation = "none"')
    return clip, run(colour_model("net.onnx"), clip)


def assert_same_scores(found, wanted):
    def scores(results):
        return [[one["score"] for one in sorted(r["classes"], key=lambda one: one["class"])] for r in results]

    np.testing.assert_allclose(scores(found), scores(wanted), atol=0.006)
