"""What is true of every family: no reading without evidence, and a refusal whose advice works."""

import shutil

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper
from PIL import Image

from helpers import (
    each_runtime,
    error_of,
    fixed_model,
    inferry,
    lines_of,
    picture,
    run,
    save_model,
    values_of,
)


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum()


def linear_model(weights, start="p = Identity(x)", end="y = Identity(logits)"):
    """The mean colour, after `start`, times the weights."""
    graph = f"""g (float[1,3,32,32] x) => (float[1,{weights.shape[1]}] y)
        <float scale = {{0.00392157}}, float mean = {{0.5}}> {{
        {start}
        colour = ReduceMean<axes = [2, 3], keepdims = 0>(p)
        logits = MatMul(colour, weights)
        {end} }}"""
    model = onnx.load(save_model(graph))
    model.graph.initializer.append(numpy_helper.from_array(weights.astype(np.float32), "weights"))
    onnx.save(model, "model.onnx")
    return "model.onnx"


@pytest.mark.parametrize(
    ("start", "offset", "level"),
    [("p = Mul(x, scale)", 0, "0 to 255"), ("p = Sub(x, mean)", 0.5, "0 to 1")],
)
def test_a_classifier_that_normalises_its_input_is_not_normalised_twice(start, offset, level):
    done = inferry("run", "-m", linear_model(np.eye(3) * 4, start), picture(colour=(200, 100, 50)))
    scores = [one["score"] for one in lines_of(done.stdout)[0]["classes"]]
    assert scores == pytest.approx(softmax(4 * (np.array([200, 100, 50]) / 255 - offset)), abs=1e-3)
    assert f"normalises its input itself, so it gets RGB from {level}" in done.stderr
    assert "get a softmax" in done.stderr


def test_an_embedding_is_never_softmaxed():
    weights = np.random.default_rng(1).normal(size=(3, 512))
    flags = ("--mean", "0", "--std", "255", picture(colour=(200, 100, 50)))
    wanted = np.array([200, 100, 50]) @ weights
    wanted /= np.linalg.norm(wanted)

    normalised = linear_model(weights, end="y = LpNormalization<axis = 1>(logits)")
    assert run(normalised, *flags)[0]["embedding"] == pytest.approx(wanted, abs=1e-4)

    refusal = error_of("run", "-m", linear_model(weights), *flags)
    assert "--task embed" in refusal
    assert "--task classify" in refusal
    assert run("model.onnx", "--task", "embed", *flags)[0]["embedding"] == pytest.approx(wanted, abs=1e-4)
    assert run("model.onnx", "--task", "classify", *flags)[0]["classes"][0]["class"] == wanted.argmax()


def test_a_face_embedder_needs_no_flags(data):
    model = data / "models/families/mobilefacenet.onnx"
    face = Image.open(data / "images/zidane.jpg").crop((910, 100, 1060, 280)).resize((112, 112))
    face.save("face.png")
    pixels = (np.asarray(face, np.float32).transpose(2, 0, 1)[None] - 127.5) / 127.5
    wanted = onnxruntime.InferenceSession(model).run(None, {"input": pixels})[0][0]
    assert run(model, "face.png")[0]["embedding"] == pytest.approx(wanted / np.linalg.norm(wanted), abs=1e-4)


def test_a_refusal_names_the_model_once_and_no_picture():
    model = fixed_model({"y": np.full((1, 7, 3, 5, 2), 3, np.float32)})
    for name in "abc":
        picture(f"photos/{name}.png")
    refusal = error_of("run", "-m", model, "photos")
    assert refusal.split(": error: ")[1].startswith("model.onnx: its outputs, [1,7,3,5,2],")
    assert len(run(model, "--task", "raw", "photos")) == 3


def skip_model():
    """Adds the picture to itself at an eighth of its size, enlarged again."""
    return save_model("""g (float[1,3,H,W] x) => (float[1,3,H,W,1] y)
        <float[4] scales = {1, 1, 8, 8}, int64[1] last = {4}> {
        small = MaxPool<kernel_shape = [8, 8], strides = [8, 8]>(x)
        large = Resize(small, , scales)
        sum = Add(x, large)
        y = Unsqueeze(sum, last) }""")


@each_runtime
def test_raw_outputs_get_the_nearest_size_that_the_graph_accepts(runtime):
    done = inferry("run", "-m", skip_model(), "-r", runtime, "--task", "raw", picture(size=(101, 50)))
    assert values_of(lines_of(done.stdout)[0]).shape == (1, 3, 48, 104, 1)
    assert "multiples of 8" in done.stderr


def test_a_size_that_the_graph_does_not_accept_is_named_as_the_cause():
    assert "multiples of 8" in error_of("run", "-m", skip_model(), "--size", "100x50", picture())


def test_open_axes_that_hide_a_single_size():
    model = save_model("""g (float[1,3,H,W] x) => (float[1,3] y) <int64[3] shape = {1, 3, 12544}> {
        flat = Reshape(x, shape)
        colour = ReduceMean<axes = [2], keepdims = 0>(flat)
        y = Softmax(colour) }""")
    done = inferry("run", "-m", model, picture(colour=(10, 250, 10)))
    assert lines_of(done.stdout)[0]["classes"][0]["class"] == 1
    assert "so it gets 112x112" in done.stderr
    assert values_of(run(model, "--task", "raw", "picture.png")[0]).argmax() == 1


def test_a_runtimes_chatter_is_only_for_the_verbose_log():
    model = linear_model(np.eye(3))  # Two of its initializers are unused.
    flags = ("run", "-m", model, "-r", "onnxruntime", picture())
    assert "initializer" not in inferry(*flags).stderr
    shutil.rmtree("cache")
    assert "initializer" in inferry(*flags, "-v").stderr
