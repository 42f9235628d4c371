"""Classifiers, embedders and maps in their less usual forms, and the models that only look like them."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnxruntime.quantization import QuantType, quantize_dynamic
from PIL import Image

from helpers import each_runtime, error_of, inferry, lines_of, picture, run, save_model, values_of

POOLED = "c = GlobalAveragePool(x) f = Flatten(c) "


def with_weights(graph, **weights):
    """Each weight is an array, or the shape of a random one."""
    model = onnx.load(save_model(graph))
    for name, value in weights.items():
        array = np.random.default_rng(1).normal(size=value) if isinstance(value, tuple) else value
        model.graph.initializer.append(numpy_helper.from_array(array.astype(np.float32), name))
    onnx.save(model, "model.onnx")
    return "model.onnx"


def vector_model(length, body, pixels="float", **weights):
    return with_weights(f"g ({pixels}[1,3,32,32] x) => (float[1,{length}] y) {{ {body} }}", **weights)


def test_an_embedding_of_64_is_not_softmaxed():
    model = vector_model(64, POOLED + "y = Gemm(f, w)", w=(3, 64))
    assert "--task embed" in error_of("run", "-m", model, picture())
    assert len(run(model, "--task", "embed", picture())[0]["embedding"]) == 64


def test_joined_heads_share_no_softmax():
    body = POOLED + "gender = Gemm(f, v) age = Gemm(f, w) y = Concat<axis = 1>(gender, age)"
    model = vector_model(3, body, v=(3, 2), w=(3, 1))
    assert "joined from 2 layers" in error_of("run", "-m", model, picture())
    assert len(run(model, "--task", "classify", picture())[0]["classes"]) == 3


def test_landmarks_around_zero_are_no_logits():
    points = np.linspace(-0.7, 0.7, 212)
    model = vector_model(212, POOLED + "y = Gemm(f, w, b)", w=np.zeros((3, 212)), b=points)
    assert "may be coordinates" in error_of("run", "-m", model, picture())
    assert run(vector_model(212, POOLED + "y = Gemm(f, w, b)", w=(3, 212), b=9 * points), picture())


def test_a_classifier_may_have_uneven_strides():
    body = "s = Conv<strides = [2, 1]>(x, k) c = GlobalAveragePool(s) f = Flatten(c) y = Gemm(f, w)"
    assert run(vector_model(12, body, k=(4, 3, 1, 1), w=(4, 12)), picture())[0]["classes"]


def test_the_colour_order_of_plain_pixels_is_announced():
    body = "p = Cast<to = 1>(x) c = GlobalAveragePool(p) f = Flatten(c) y = Gemm(f, w)"
    model = vector_model(3, body, "uint8", w=(3, 3))
    assert "gets RGB" in inferry("run", "-m", model, picture()).stderr
    assert "gets RGB" not in inferry("run", "-m", model, picture(), "--color", "bgr").stderr


def test_raw_logits_are_not_said_to_get_a_softmax():
    model = vector_model(3, POOLED + "y = Gemm(f, w)", w=(3, 3))
    log = inferry("run", "-m", model, "--task", "raw", picture()).stderr
    assert "centre crop" in log
    assert "softmax" not in log


def test_optical_flow_is_no_mask():
    graph = """g (float[1,3,32,32] a, float[1,3,32,32] b) => (float[1,2,32,32] y) {
        d = Sub(a, b) c = Conv<strides = [4, 4]>(d, w) y = Resize(c, , scales) }"""
    model = with_weights(graph, w=(2, 3, 4, 4), scales=np.array([1, 1, 4, 4]))
    np.savez("pair.npz", a=np.ones((1, 3, 32, 32), np.float32), b=np.zeros((1, 3, 32, 32), np.float32))
    assert values_of(run(model, "pair.npz")[0]).shape == (1, 2, 32, 32)


@pytest.mark.parametrize(
    ("name", "field"), [("mobilefacenet", "embedding"), ("tcmonodepth_tcsmallnet_192x320", "map")]
)
def test_dynamic_quantization_hides_no_ending(data, name, field):
    quantize_dynamic(data / f"models/families/{name}.onnx", "model.onnx", weight_type=QuantType.QUInt8)
    assert run("model.onnx", picture())[0][field]


@each_runtime
@pytest.mark.parametrize("kernels", [(8, 4), (1, 1)], ids=["rounds down", "rounds up"])
@pytest.mark.parametrize("batch", [1, "N"])
def test_raw_outputs_of_a_pyramid_get_a_size_that_it_accepts(runtime, kernels, batch):
    model = save_model(f"""g (float[{batch},3,H,W] x) => (float[{batch},3,h,w] y)
        <float[4] scales = {{1, 1, 4, 4}}> {{
        fine = MaxPool<kernel_shape = {[kernels[0]] * 2}, strides = [8, 8]>(x)
        coarse = MaxPool<kernel_shape = {[kernels[1]] * 2}, strides = [4, 4]>(fine)
        large = Resize(coarse, , scales)
        y = Add(fine, large) }}""")
    result = run(model, "-r", runtime, "--strict", "--task", "raw", picture(size=(333, 187)))[0]
    assert values_of(result).shape == (1, 3, 24, 40)


def test_an_engine_of_open_size_is_not_compiled_again(data):
    inferry("build", "-m", data / "models/families/ppocr_rec.onnx", "-o", "rec.ferry")
    done = inferry("run", "-m", "rec.ferry", picture(size=(200, 30)))
    assert "text" in lines_of(done.stdout)[0]
    assert "warning" not in done.stderr


@each_runtime
def test_shapes_that_do_not_broadcast_are_an_error_and_no_empty_map(runtime):
    model = save_model("""g (float[1,3,H,W] x) => (float[1,3,A,B] y) <float[4] scales = {1, 1, 4, 4}> {
        fine = MaxPool<kernel_shape = [8, 8], strides = [8, 8]>(x)
        coarse = MaxPool<kernel_shape = [4, 4], strides = [4, 4]>(fine)
        enlarged = Resize(coarse, , scales)
        y = Add(fine, enlarged) }""")
    np.save("x.npy", np.ones((1, 3, 50, 110), np.float32))
    error = error_of("run", "-m", model, "-r", runtime, "--strict", "--task", "raw", "x.npy")
    assert "no runtime could" in error


@each_runtime
@pytest.mark.parametrize("inputs", [[], ["x"], ["", "x"]])
def test_a_node_that_lacks_an_input_is_refused(runtime, inputs):
    model = onnx.load(save_model("g (float[1,3,8,8] x) => (float[1,3,8,8] y) { y = Conv(x, x) }"))
    model.graph.node[0].input[:] = inputs
    onnx.save(model, "model.onnx")
    error = error_of("run", "-m", "model.onnx", "-r", runtime, picture())
    assert 'model.onnx: its node "y" lacks an input, of which Conv needs 2' in error


def test_raw_outputs_get_a_squeezed_line_too(data):
    Image.open(data / "images/bus.jpg").resize((900, 48)).save("line.png")
    model = data / "models/families/ppocr_cls.onnx"
    scores = sorted(one["score"] for one in run(model, "line.png")[0]["classes"])
    (raw,) = run(model, "--task", "raw", "line.png")
    name = onnx.load(model).graph.output[0].name
    assert sorted(values_of(raw, name)[0]) == pytest.approx(scores, abs=1e-4)


def test_a_list_of_one_detection_is_no_classifier():
    model = save_model("""g (float[1,3,640,640] x) => (float[1,7] y)
        <float[1,7] row = {0, 100, 120, 300, 400, 5, 0.9}, float zero = {0}> {
        mean = ReduceMean<keepdims = 0>(x)
        nothing = Mul(mean, zero)
        y = Add(row, nothing) }""")
    (found,) = run(model, picture(size=(640, 640)))[0]["detections"]
    assert (found["class"], found["box"]) == (5, [100, 120, 300, 400])
