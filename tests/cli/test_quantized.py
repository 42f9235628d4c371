"""8-bit models that a runtime computes wrongly as they are saved, and rightly with unsigned numbers."""

import numpy as np
import pytest

from helpers import each_runtime, run, save_model, values_of

CHANNELS = 32
WEIGHTS = np.int8([[127] * CHANNELS, [-127] * CHANNELS, [127, 100] * (CHANNELS // 2), [3] * CHANNELS])
WANTED = WEIGHTS.sum(axis=1) / 127  # For inputs of 1.


def constant(kind, name, values):
    values = np.asarray(values)
    return (
        f"{kind}{list(values.shape) if values.ndim else ''} {name} = {{{', '.join(map(str, values.flat))}}}"
    )


CONSTANTS = [
    constant("int8", "w", WEIGHTS[..., None, None]),
    constant("float", "w_float", WEIGHTS[..., None, None] / 127),
    constant("int8", "matrix", WEIGHTS.T),
    constant("float", "w_scales", [1 / 127] * 4),
    constant("int8", "w_zeros", [0] * 4),
    constant("float", "w_scale", 1 / 127),
    constant("int8", "w_zero", 0),
    constant("float", "x_scale", 1 / 255),
    constant("uint8", "x_zero", 0),
    constant("int8", "x_low", -128),
    constant("float", "y_scale", 32 / 127),
    constant("uint8", "y_zero", 128),
]


def convolution(weights, x_zero="x_zero", y_zero="y_zero", output="y"):
    return f"""{weights}
        xq = QuantizeLinear(x, x_scale, {x_zero})
        xd = DequantizeLinear(xq, x_scale, {x_zero})
        c = Conv(xd, wd)
        cq = QuantizeLinear(c, y_scale, {y_zero})
        {output} = DequantizeLinear(cq, y_scale, {y_zero})"""


BY_CHANNEL = "wd = DequantizeLinear<axis = 0>(w, w_scales, w_zeros)"
FORMS = {
    "by channel": convolution(BY_CHANNEL),
    "no zero point": convolution("wd = DequantizeLinear<axis = 0>(w, w_scales)"),
    "one zero point for signed activations too": convolution(
        "wd = DequantizeLinear(w, w_scale, w_zero)", "x_low", "w_zero"
    ),
    "an alias": convolution("z = Identity(w_zeros) wd = DequantizeLinear<axis = 0>(w, w_scales, z)"),
    "float weights": convolution(
        """wq = QuantizeLinear<axis = 0>(w_float, w_scales, w_zeros)
        wd = DequantizeLinear<axis = 0>(wq, w_scales, w_zeros)"""
    ),
    "in a branch": f"""top = ReduceMax<keepdims = 0>(x)
        is_lit = Greater(top, x_scale)
        y = If<then_branch = yes () => (float[1,4,1,1] t) {{ {convolution(BY_CHANNEL, output="t")} }},
               else_branch = no () => (float[1,4,1,1] e) {{ e = Conv(x, w_float) }}>(is_lit)""",
    "one operator": """xq = QuantizeLinear(x, x_scale, x_zero)
        cq = QLinearConv(xq, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero)
        y = DequantizeLinear(cq, y_scale, y_zero)""",
    "dynamic": """row = Flatten(x)
        xq, scale, zero = DynamicQuantizeLinear(row)
        sums = MatMulInteger(xq, matrix, zero)
        floats = Cast<to = 1>(sums)
        both = Mul(scale, w_scale)
        flat = Mul(floats, both)
        to = Constant<value = int64[4] {1, 4, 1, 1}>()
        y = Reshape(flat, to)""",
}


@each_runtime
@pytest.mark.parametrize("form", FORMS)
def test_large_products_are_not_clipped(runtime, form):
    """Only an x86 processor without VNNI would clip them."""
    head = f"g (float[1,{CHANNELS},1,1] x) => (float[1,4,1,1] y) <{', '.join(CONSTANTS)}>"
    model = save_model(f"{head} {{ {FORMS[form]} }}")
    np.save("x.npy", np.ones((1, CHANNELS, 1, 1), np.float32))
    for _ in ("compiled", "from the cache"):
        [result] = run(model, "-r", runtime, "--strict", "--task", "raw", "x.npy")
        assert np.ravel(values_of(result)) == pytest.approx(WANTED, abs=0.26)


def split_and_joined():
    """The shape of YOLO's C2f block, with signed activations."""

    def rounded(name, scale):
        return f"""{name}q = QuantizeLinear({name}, {scale}, {scale}_zero)
            {name}d = DequantizeLinear({name}q, {scale}, {scale}_zero)"""

    constants = [
        constant("int8", "w", np.full((1, 48, 1, 1), 5)),
        constant("float", "w_scale", 0.01),
        constant("int8", "w_zero", 0),
        constant("float", "fine", 0.125),
        constant("int8", "fine_zero", -126),
        constant("float", "coarse", 0.15),
        constant("int8", "coarse_zero", -125),
    ]
    return save_model(f"""g (float[1,32,2,2] x) => (float[1,1,2,2] y) <{", ".join(constants)}> {{
        {rounded("x", "fine")}
        a, b = Split<axis = 1>(xd)
        {rounded("a", "fine")} {rounded("b", "fine")}
        sum = Add(ad, bd)
        {rounded("sum", "coarse")}
        all = Concat<axis = 1>(ad, bd, sumd)
        {rounded("all", "coarse")}
        wd = DequantizeLinear(w, w_scale, w_zero)
        y = Conv(alld, wd) }}""")


@each_runtime
def test_signed_activations_survive_a_split_and_a_concat(runtime):
    np.save("x.npy", np.full((1, 32, 2, 2), 0.75, np.float32))
    [result] = run(split_and_joined(), "-r", runtime, "--strict", "--task", "raw", "x.npy")
    assert np.ravel(values_of(result)) == pytest.approx([0.05 * (32 * 0.75 + 16 * 1.5)] * 4, abs=0.01)


@each_runtime
def test_a_real_model_with_signed_activations_finds_the_people(data, runtime):
    [result] = run(data / "models/yolo11n-pose_int8.onnx", "-r", runtime, "--strict", data / "images/bus.jpg")
    assert sum(found["score"] > 0.8 for found in result["detections"]) == 3
