"""What the tests of `convert` share."""

import sys
from pathlib import Path

import pytest

from helpers import inferry as command

# Keeps what it is given, and simulates with the float graph. FAULT spoils it as the real one can be spoilt.
FAKE_TOOLKIT = """
import errno
import json, os, shutil
import numpy as np, onnxruntime

class RKNN:
    def __init__(self, verbose): self.fault = os.environ.get("FAULT")
    def config(self, **config): self.given = config
    def load_onnx(self, model): self.session = onnxruntime.InferenceSession(model)
    def init_runtime(self): print("\\x1b[31mE RKNN: [12:00:00.000] an op runs on the CPU\\x1b[0m")
    def release(self): shutil.copytree(".", os.environ["KEPT"], dirs_exist_ok=True)
    def export_rknn(self, path): json.dump(self.given, open(path, "w"))
    def build(self, quantize, dataset):
        if self.fault == "crash" or (self.fault == "rule" and "disable_rules" not in self.given):
            raise ValueError("add disable_rules=['a_rule'] to the config")
    def inference(self, inputs, data_format):
        pixels = (inputs[0] - np.float32(self.given["mean_values"])) / np.float32(self.given["std_values"])
        outputs = self.session.run(None, {self.session.get_inputs()[0].name: pixels.transpose(0, 3, 1, 2)})
        return [output * (self.fault != "zeros") for output in outputs]
"""


def executable(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    Path(path).chmod(0o755)
    return path


@pytest.fixture
def toolkit(tmp_path, monkeypatch):
    executable("toolkit/rknn/api.py", FAKE_TOOLKIT)
    monkeypatch.setenv("KEPT", str(tmp_path / "kept"))
    python = executable("python", f'#!/bin/sh\nPYTHONPATH="{tmp_path}/toolkit" exec "{sys.executable}" "$@"')
    return ["--to", "rknn", "--target", "RK3588", "--python", f"./{python}"]


def convert(model, *arguments, **options):
    return command("convert", "-m", model, *arguments, **options)
