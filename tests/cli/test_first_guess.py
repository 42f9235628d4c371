"""Before any timing, `auto` gives convolutions to the built-in engine, and quietly passes on what that lacks."""

import json
import platform

import numpy as np
import onnx
import pytest

from helpers import assert_same_detections, colour_model, inferry, lines_of, picture, run, save_model
from test_specialisation import noise, steps_of, tiny_yolo

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="elsewhere it is no first guess")


def convolution(ending, sides="4,4"):
    np.save("x.npy", np.ones((1, 1, 4, 4), np.float32))
    return save_model(f"""g (float[1,1,{sides}] x) => (float[1,1,{sides}] y) <float[1,1,1,1] w = {{2}}> {{
        c = Conv(x, w) y = {ending}(c) }}""")


def test_only_a_graph_with_convolutions_goes_to_it():
    done = inferry("run", "-v", "-m", convolution("Relu"), "x.npy", "--task", "raw")
    assert lines_of(done.stdout)[0]["runtime"] == "builtin:cpu"
    assert "onnxruntime" not in done.stderr
    assert run(colour_model(), picture())[0]["runtime"] == "onnxruntime:cpu"


@pytest.mark.parametrize("sides", ["4,4", "H,W"])
def test_an_op_that_it_lacks_is_told_only_to_whoever_named_it(sides):
    arguments = ["-m", convolution("Atan", sides), "x.npy", "--task", "raw"]
    done = inferry("run", *arguments)
    assert lines_of(done.stdout)[0]["runtime"] == "onnxruntime:cpu"
    assert "builtin" not in done.stderr
    assert "warning" not in done.stderr
    assert (
        json.loads(inferry("verify", *arguments, "--json").stdout)["target"]["runtime"] == "onnxruntime:cpu"
    )
    assert "cannot use builtin:cpu" in inferry("run", *arguments, "-r", "builtin").stderr


def test_an_op_in_a_tail_that_is_cut_off_does_not_cost_it_the_model():
    model = onnx.load(tiny_yolo())
    (identity,) = [node for node in model.graph.node if node.op_type == "Identity"]
    identity.op_type = "Mean"  # Of one input.
    onnx.save(model, "model.onnx")
    arguments = [noise((384, 384)), "--conf", 0.05]
    assert run("model.onnx", *arguments, "--as-exported")[0]["runtime"] == "onnxruntime:cpu"
    assert len(steps_of("model.onnx")) == 3
    (found,), (wanted,) = run("model.onnx", *arguments), run("model.onnx", *arguments, "-r", "onnxruntime")
    assert found["runtime"] == "builtin:cpu"
    assert_same_detections(found["detections"], wanted["detections"])
