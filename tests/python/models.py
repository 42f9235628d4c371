"""Small models and helpers for the tests of the Python package."""

import resource
import signal
import subprocess
import sys
import textwrap
import time

import numpy as np

from helpers import call, fixed_model, save_model

COLOURS = ["red", "green", "blue"]
ODD_NAMES = ["two words", "写真", "12:30", "caf\udce9", "%d [1]", "~it's"]


def detector(path="detector.onnx"):
    rows = np.float32([[[16, 32, 48, 56, 0.9, 1], [0, 0, 8, 8, 0.3, 0]]])
    return fixed_model({"y": rows}, metadata={"names": '["cat", "dog"]'}, path=path)


def endless_model(path="endless.onnx"):
    """It counts to its input."""
    graph = """g (int64[1] n) => (float[1] y) <float[1] zero = {0}, bool yes = {1}> {
        y = Loop(n, yes, zero) <body = step (int64 i, bool go, float[1] sum) => (bool on, float[1] next) {
            on = Identity(go)
            next = Cos(sum) }> }"""
    return save_model(graph, path)


def solid(colour, size=(16, 16)):
    return np.full((size[1], size[0], 3), colour, np.uint8)


def python(program, *arguments, interpreter=sys.executable, **options):
    return call(interpreter, "-c", textwrap.dedent(program), *arguments, **options)


def start_python(program):
    command = [sys.executable, "-uc", textwrap.dedent(program)]
    return subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A shell's `&` has it ignored.
    )


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def limited_to(size):
    """A `preexec_fn` that stands for a full disk: no file may grow past that size."""
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
