"""The raw and split forms of real models, cut from them, must give the detections of the whole model."""

import functools

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from helpers import assert_same_detections, error_of, inferry, run
from simulated import assert_same_objects, convert, use_simulators


class Cut:
    """Adds nodes to a model and gives it new outputs, without its metadata."""

    def __init__(self, path):
        self.model = onnx.load(path)
        self.output = self.model.graph.output[0].name
        del self.model.metadata_props[:]

    def op(self, kind, *inputs, **attributes):
        graph = self.model.graph
        name = f"cut{len(graph.node)}"
        names = [value if isinstance(value, str) else f"{name}_{i}" for i, value in enumerate(inputs)]
        graph.initializer.extend(
            numpy_helper.from_array(v, n)
            for v, n in zip(inputs, names, strict=True)
            if not isinstance(v, str)
        )
        graph.node.append(helper.make_node(kind, names, [name], name, **attributes))
        return name

    def nhwc(self, tensors):
        return [self.op("Transpose", tensor, perm=[0, 2, 3, 1]) for tensor in tensors]

    def sigmoid(self, tensors):
        return [self.op("Sigmoid", tensor) for tensor in tensors]

    def producer(self, tensor):
        return next(node for node in self.model.graph.node if tensor in node.output)

    def save(self, outputs):
        del self.model.graph.output[:]
        self.model.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in outputs)
        onnx.save(self.model, "cut.onnx")
        return "cut.onnx"


V5 = [f"/model.24/m.{level}/Conv_output_0" for level in range(3)]
V8_BOXES, V8_LOGITS = (
    [f"/model.22/cv{branch}.{i}/cv{branch}.{i}.2/Conv_output_0" for i in range(3)] for branch in (2, 3)
)
DECODED, SCORES, CENTRES = (f"/model.22/{name}_output_0" for name in ("Mul_2", "Sigmoid", "Concat_2"))


def interleaved(*lists):
    return [tensor for level in zip(*lists, strict=True) for tensor in level]


def v8_nine(cut):
    scores = cut.sigmoid(V8_LOGITS)
    return interleaved(V8_BOXES, scores, [cut.op("ReduceSum", level, np.array([1])) for level in scores])


def v8_normalised(cut):
    return cut.op("Concat", cut.op("Div", DECODED, np.float32([640])), SCORES, axis=1)


def v8_corners(cut):
    corners = cut.op("Concat", "/model.22/Sub_output_0", "/model.22/Add_1_output_0", axis=1)
    return [cut.op("Mul", corners, cut.producer(DECODED).input[1]), SCORES]


def v5_five_axes(cut):
    shaped = [
        cut.op("Reshape", head, np.array([1, 3, 85, side, side]))
        for head, side in zip(V5, (80, 40, 20), strict=True)
    ]
    return [cut.op("Transpose", head, perm=[0, 1, 3, 4, 2]) for head in shaped]


def yolox_levels(cut):
    return [cut.producer(flat).input[0] for flat in cut.producer(cut.producer(cut.output).input[0]).input]


def yolox_decoded(cut):
    grids = [
        (x, y, stride) for stride in (8, 16, 32) for y in range(416 // stride) for x in range(416 // stride)
    ]
    cells, strides = np.float32(grids)[None, :, :2], np.float32(grids)[None, :, 2:]
    centre, size, rest = (
        cut.op("Slice", cut.output, np.array([a]), np.array([b]), np.array([2]))
        for a, b in ((0, 2), (2, 4), (4, 85))
    )
    return [
        cut.op(
            "Concat",
            cut.op("Mul", cut.op("Add", centre, cells), strides),
            cut.op("Mul", cut.op("Exp", size), strides),
            rest,
            axis=2,
        )
    ]


FORMS = {
    "yolov8n": {
        "without metadata": lambda cut: [cut.output],
        "transposed": lambda cut: [cut.op("Transpose", cut.output, perm=[0, 2, 1])],
        "normalised": lambda cut: [v8_normalised(cut)],
        "normalised, transposed": lambda cut: [cut.op("Transpose", v8_normalised(cut), perm=[0, 2, 1])],
        "2 outputs": lambda cut: [DECODED, SCORES],
        "2 outputs, scores first": lambda cut: [SCORES, DECODED],
        "2 outputs, corners": v8_corners,
        "2 outputs, distances": lambda cut: ["/model.22/dfl/Reshape_1_output_0", SCORES],
        "2 outputs, raw": lambda cut: ["/model.22/Concat_output_0", "/model.22/Concat_1_output_0"],
        "3 outputs": lambda cut: [
            cut.op("Concat", *level, axis=1) for level in zip(V8_BOXES, V8_LOGITS, strict=True)
        ],
        "6 outputs": lambda cut: interleaved(V8_BOXES, V8_LOGITS),
        "6 outputs, probabilities, by kind": lambda cut: cut.sigmoid(V8_LOGITS) + V8_BOXES,
        "6 outputs, nhwc": lambda cut: cut.nhwc(interleaved(V8_BOXES, V8_LOGITS)),
        "9 outputs": v8_nine,
        "9 outputs, nhwc": lambda cut: cut.nhwc(v8_nine(cut)),
    },
    "yolov5n_fp16": {
        "logits": lambda cut: V5,
        "coarsest first": lambda cut: V5[::-1],
        "probabilities": lambda cut: cut.sigmoid(V5),
        "nhwc logits": lambda cut: cut.nhwc(V5),
        "nhwc probabilities": lambda cut: cut.nhwc(cut.sigmoid(V5)),
        "five axes": v5_five_axes,
        "decoded and raw": lambda cut: [cut.output, *v5_five_axes(cut)],
        "normalised": lambda cut: [cut.op("Div", cut.output, np.float16([640] * 4 + [1] * 81))],
    },
    "yolox_nano": {
        "3 outputs": yolox_levels,
        "9 outputs": lambda cut: [part for level in yolox_levels(cut) for part in cut.producer(level).input],
        "decoded": yolox_decoded,
    },
    "yolo26n": {"without metadata": lambda cut: [cut.output]},
}


@functools.cache
def whole(data, name):
    return run(data / f"models/{name}.onnx", data / "images/bus.jpg", "--as-exported")[0]["detections"]


@pytest.mark.parametrize(("name", "form"), [(name, form) for name in FORMS for form in FORMS[name]])
def test_a_cut_model_gives_the_same_detections(data, name, form):
    cut = Cut(data / f"models/{name}.onnx")
    outputs = FORMS[name][form](cut)
    (result,) = run(cut.save(outputs), data / "images/bus.jpg", "-r", "onnxruntime", "--as-exported")
    half = name.endswith("fp16")
    assert_same_detections(
        result["detections"], whole(data, name), score=3e-3 if half else 1e-4, pixels=2 if half else 0.05
    )


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("yolov8n", "transposed"),
        ("yolov8n", "3 outputs"),
        ("yolov8n", "9 outputs"),
        ("yolox_nano", "3 outputs"),
    ],
)
def test_values_bear_it_out_where_there_is_no_graph(data, monkeypatch, name, form):
    use_simulators(monkeypatch)
    cut = Cut(data / f"models/{name}.onnx")
    compiled = convert(cut.save(FORMS[name][form](cut)), "net.rknn", std=255 if name == "yolov8n" else 1)
    (result,) = run(compiled, data / "images/bus.jpg")
    assert_same_objects(result["detections"], whole(data, name))


def test_raw_heads_take_their_anchors_from_the_recipe(data):
    model, bus = data / "models/yolov5n_fp16.onnx", data / "images/bus.jpg"
    arguments = [bus, "--outputs", ",".join(f"/model.24/m.{level}/Conv" for level in range(3))]
    assert "standard anchors" in inferry("run", "-m", model, *arguments).stderr
    halved = np.array([10, 13, 16, 30, 33, 23, 30, 61, 62, 45, 59, 119, 116, 90, 156, 198, 373, 326]) / 2
    (result,) = run(model, *arguments, "--anchors", ",".join(map(str, halved)))
    heights = [
        found[0]["box"][3] - found[0]["box"][1]
        for found in (result["detections"], whole(data, "yolov5n_fp16"))
    ]
    assert heights[0] == pytest.approx(heights[1] / 2, abs=2)
    assert "anchors" in error_of("run", "-m", model, *arguments, "--anchors", "1,2,3")


@pytest.mark.parametrize("size", ["480x640", "640x384"])
def test_dynamic_and_non_square_inputs(data, size):
    cut = Cut(data / "models/yolov8n.onnx")
    cut.save(interleaved(V8_BOXES, V8_LOGITS))
    for axis, name in zip(
        cut.model.graph.input[0].type.tensor_type.shape.dim, ["n", None, "h", "w"], strict=True
    ):
        if name:
            axis.dim_param = name
    del cut.model.graph.value_info[:]
    onnx.save(cut.model, "cut.onnx")
    results = run("cut.onnx", *[data / "images/bus.jpg"] * 3, "--size", size, "--batch", 2, "--conf", 0.6)
    assert len(results) == 3
    wanted = [found for found in whole(data, "yolov8n") if found["score"] > 0.6]
    assert results[0] == results[1]
    assert_same_detections(results[2]["detections"], wanted, score=0.25, pixels=30)  # It sees other pixels.
