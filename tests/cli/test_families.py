"""Real weights of the detectors that answer on grids and priors, as exported and as converters change them."""

import json
import random

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper
from PIL import Image

from helpers import assert_same_detections, each_runtime, error_of, fixed_model, inferry, lines_of, run

HEADS = {
    "nanodet_m_320": "nanodet",
    "fastestdet": "fastestdet",
    "yolo-fastestv2_2heads": "fastestv2",
    "ultraface_rfb_320": "ssd",
    "scrfd_500m_kps": "scrfd",
}
each_model = pytest.mark.parametrize("name", HEADS)
FAST = ("-r", "onnxruntime")


class Sample:
    """A shared model, its picture, and what a NumPy decoding finds there."""

    def __init__(self, data, name):
        self.path = data / f"models/families/{name}.onnx"
        expected = json.loads((data / "models/families/expected.json").read_text())[self.path.name]
        self.picture, self.wanted = data / "images" / expected["picture"], expected["detections"]

    def check(self, model, *flags, score=0.01, pixels=1.5, best=None):
        (result,) = run(model, self.picture, *flags)
        found = result["detections"]
        for one in self.wanted[:best]:
            same = [other for other in found if other["class"] == one["class"]]
            match = min(same, key=lambda other: np.abs(np.subtract(other["box"], one["box"])).max())
            assert match["label"] == one["label"]
            assert match["score"] == pytest.approx(one["score"], abs=score)
            assert match["box"] == pytest.approx(one["box"], abs=pixels)
            assert points_of(match) == pytest.approx(one.get("keypoints", []), abs=pixels)
        if best is None:
            assert sum(one["score"] > self.wanted[-1]["score"] - score for one in found) == len(self.wanted)

    def tensors(self):
        """Its outputs for the picture, and its input's size."""
        (result,) = run(self.path, self.picture, "--task", "raw", *FAST)
        outputs = [
            np.reshape(one["data"], one["shape"]).astype(np.float32) for one in result["outputs"].values()
        ]
        _, _, height, width = session_of(self.path).get_inputs()[0].shape
        return outputs, (width, height)


def points_of(detection):
    return [number for point in detection.get("keypoints", []) for number in point[:2]]


def session_of(path):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def saved(model, path="changed.onnx"):
    onnx.save(model, path)
    return path


def with_outputs(model, names):
    del model.graph.output[:]
    model.graph.output.extend(
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in names
    )
    return onnx.shape_inference.infer_shapes(model)


def rearranged(path):
    """It takes NHWC, and its outputs have other names, another order, and their channels at the other end."""
    model = onnx.load(path)
    graph = model.graph
    picture = next(one for one in graph.input if one.name not in {w.name for w in graph.initializer})
    _, _, height, width = (axis.dim_value for axis in picture.type.tensor_type.shape.dim)
    graph.node.insert(0, helper.make_node("Transpose", ["nhwc"], [picture.name], perm=[0, 3, 1, 2]))
    picture.CopyFrom(helper.make_tensor_value_info("nhwc", onnx.TensorProto.FLOAT, [1, height, width, 3]))
    outputs = list(graph.output)
    random.Random(1).shuffle(outputs)
    for index, output in enumerate(outputs):
        shape = [axis.dim_value for axis in output.type.tensor_type.shape.dim]
        order = [0, 2, 1] if len(shape) == 3 else [0, 2, 3, 1] if shape[2] == shape[3] else [0, 3, 1, 2]
        graph.node.append(helper.make_node("Transpose", [output.name], [f"t{index}"], perm=order))
    return saved(with_outputs(model, [f"t{index}" for index in range(len(outputs))]))


def in_eight_bits(values):
    least, most = min(values.min(), 0), max(values.max(), 0)
    step = (most - least) / 255
    return (np.round(values / step) * step).astype(np.float32)


@each_runtime
@each_model
def test_a_shared_detector_needs_no_flags(data, name, runtime):
    sample = Sample(data, name)
    sample.check(sample.path, "-r", runtime)


@each_model
def test_an_engine_file_reads_it_alike(data, name):
    sample = Sample(data, name)
    inferry("build", "-m", sample.path, *FAST, "-o", "net.ferry")
    sample.check("net.ferry")
    assert json.loads(inferry("inspect", "net.ferry", "--json").stdout)["recipe"]["head"] == HEADS[name]


@each_model
def test_names_order_and_layout_do_not_matter(data, name):
    sample = Sample(data, name)
    sample.check(rearranged(sample.path), *FAST)


@each_model
def test_values_tell_where_there_is_no_graph(data, name):
    sample = Sample(data, name)
    outputs, size = sample.tensors()
    random.Random(2).shuffle(outputs)
    halves = {f"t{index}": values.astype(np.float16) for index, values in enumerate(outputs)}
    sample.check(fixed_model(halves, size), *FAST)
    rounded = {f"t{index}": in_eight_bits(values) for index, values in enumerate(outputs)}
    sample.check(fixed_model(rounded, size), *FAST, score=0.04, pixels=10, best=2)


@pytest.mark.slow
@each_runtime
@each_model
def test_a_quantized_graph_finds_the_best_object(data, name, runtime):
    from onnxruntime import quantization

    sample = Sample(data, name)
    recipe = json.loads(inferry("inspect", sample.path, "--json", *FAST).stdout)["recipe"]
    picture = session_of(sample.path).get_inputs()[0]
    pixels = np.array(Image.open(sample.picture).resize(picture.shape[:1:-1]), np.float32)
    pixels = (pixels[..., :: -1 if recipe["color"] == "bgr" else 1] - recipe["mean"]) / recipe["std"]
    feeds = [{picture.name: pixels.transpose(2, 0, 1)[None].astype(np.float32)}]

    class Reader(quantization.CalibrationDataReader):
        def get_next(self):
            return feeds.pop() if feeds else None

    model = onnx.load(sample.path)
    model.ir_version = max(model.ir_version, 7)
    weights = {weight.name for weight in model.graph.initializer}
    for one in [one for one in model.graph.input if one.name in weights]:
        model.graph.input.remove(one)
    model = onnx.version_converter.convert_version(model, 13)
    quantization.quantize_static(
        saved(model),
        "int8.onnx",
        Reader(),
        per_channel=True,
        reduce_range=True,
        activation_type=quantization.QuantType.QUInt8,
    )
    sample.check("int8.onnx", "-r", runtime, "--conf", "0.3", score=0.2, pixels=25, best=1)


def test_ultraface_without_its_decoding_gives_the_same_faces(data):
    sample = Sample(data, "ultraface_rfb_320")
    model = onnx.load(sample.path)
    softmax = next(node for node in model.graph.node if node.op_type == "Softmax")
    offsets = next(node for node in model.graph.node if node.op_type == "Slice").input[0]
    (whole,) = run(sample.path, sample.picture, "--conf", "0.15", *FAST)
    for scores in (softmax.output[0], softmax.input[0]):
        (cut,) = run(saved(with_outputs(model, [offsets, scores])), sample.picture, "--conf", "0.15", *FAST)
        assert_same_detections(cut["detections"], whole["detections"])


def test_scrfd_is_read_from_its_convolutions_and_without_landmarks(data):
    sample = Sample(data, "scrfd_500m_kps")
    model = onnx.load(sample.path)
    tables = [output.name for output in model.graph.output]
    maps = [node.input[0] for node in model.graph.node if node.op_type == "Transpose"]
    sample.check(saved(with_outputs(model, maps)), *FAST)
    sample.wanted = [{**one, "keypoints": []} for one in sample.wanted]
    sample.check(saved(with_outputs(model, tables[:6])), *FAST)


def test_scrfd_may_have_an_open_size_and_no_batch_axis(data):
    sample = Sample(data, "scrfd_500m_kps")
    model = onnx.load(sample.path)
    for axis, name in zip(model.graph.input[0].type.tensor_type.shape.dim[2:], "hw", strict=True):
        axis.dim_param = name
    del model.graph.value_info[:]
    for output in model.graph.output:
        model.graph.node.append(helper.make_node("Flatten", [output.name], [f"{output.name}_rows"], axis=2))
    path = saved(with_outputs(model, [f"{output.name}_rows" for output in model.graph.output]))
    sample.check(path, *FAST)
    sample.check(path, "--size", "640x384", *FAST, score=0.02, pixels=3)


def test_nanodet_may_be_one_table(data):
    sample = Sample(data, "nanodet_m_320")
    model = onnx.load(sample.path)
    names = [output.name for output in model.graph.output]
    for level in range(3):
        model.graph.node.append(helper.make_node("Concat", names[level::3], [f"level{level}"], axis=2))
    model.graph.node.append(helper.make_node("Concat", ["level0", "level1", "level2"], ["all"], axis=1))
    # That exporter's points are half a pixel further, which is 1.7 of the picture's.
    sample.check(saved(with_outputs(model, ["all"])), *FAST, pixels=3)


def test_nanodet_may_have_as_many_classes_as_channels_of_bins(data):
    sample = Sample(data, "nanodet_m_320")
    outputs, size = sample.tensors()
    order = [0, 3, 4, 1, 5, 2]
    model = fixed_model({f"t{index}": outputs[index][..., :32] for index in order}, size)
    sample.wanted = [{**one, "label": str(one["class"])} for one in sample.wanted if one["class"] < 32]
    sample.check(model, *FAST)


def test_anchors_are_announced_and_honoured(data):
    sample = Sample(data, "yolo-fastestv2_2heads")
    usual = inferry("run", "-m", sample.path, sample.picture, *FAST)
    assert "--anchors" in usual.stderr
    assert "as BGR" in usual.stderr
    halves = "6.32,9.695,18.94,25.74,27.855,69.155,63.455,39.115,65.785,107.275,139.96,129.435"
    stated = inferry("run", "-m", sample.path, sample.picture, "--anchors", halves, *FAST)
    assert "--anchors" not in stated.stderr
    whole, half = (
        np.reshape(lines_of(one.stdout)[0]["detections"][0]["box"], (2, 2)) for one in (usual, stated)
    )
    assert np.diff(half, axis=0) == pytest.approx(np.diff(whole, axis=0) / 2, abs=0.1)
    assert "12 numbers" in error_of(
        "run", "-m", sample.path, sample.picture, "--anchors", "10,13,16,30", *FAST
    )


@each_runtime
def test_yunet_finds_what_opencv_does(data, runtime):
    model = data / "models/yunet_n_dynamic.onnx"
    Image.open(data / "images/zidane.jpg").resize((640, 360)).save("faces.png")
    # OpenCV pads to a multiple of 32.
    (exact,) = run(model, "faces.png", "--size", "640x384", "-r", runtime)
    (plain,) = run(model, "faces.png", "-r", runtime)
    _, faces = cv2.FaceDetectorYN.create(str(model), "", (640, 360), 0.7, 0.3).detect(cv2.imread("faces.png"))
    assert len(faces) == 2
    for result, pixels in ((exact, 0.05), (plain, 1)):
        for found, face in zip(result["detections"], faces, strict=True):
            assert found["label"] == "face"
            assert found["score"] == pytest.approx(face[14], abs=pixels / 50)
            assert found["box"] == pytest.approx([*face[:2], *(face[:2] + face[2:4])], abs=pixels)
            assert points_of(found) == pytest.approx(face[4:14], abs=pixels)


def test_yunet_is_read_from_an_engine_file_and_without_its_graph(data):
    model, picture = data / "models/yunet_n_dynamic.onnx", data / "images/zidane.jpg"
    flags = ("--size", "320x192", *FAST)
    (wanted,) = run(model, picture, *flags)
    inferry("build", "-m", model, *flags, "-o", "net.ferry")
    (raw,) = run(model, picture, "--task", "raw", *flags)
    outputs = [np.reshape(one["data"], one["shape"]).astype(np.float32) for one in raw["outputs"].values()]
    random.Random(3).shuffle(outputs)
    planted = fixed_model({f"t{index}": values for index, values in enumerate(outputs)}, (320, 192))
    for other in ("net.ferry", planted):
        assert_same_detections(run(other, picture, *FAST)[0]["detections"], wanted["detections"])
