"""Small models that give maps, and NumPy's way to enlarge what they give."""

import numpy as np
import onnx
import onnx.parser
import onnxruntime
from onnx import numpy_helper
from PIL import Image
from pycocotools import mask as coco_mask

IMAGENET = ([123.675, 116.28, 103.53], [58.395, 57.12, 57.375])


def net(graph, path="model.onnx", **weights):
    """Weights are given as arrays, or as shapes to fill with seeded noise."""
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {graph}')
    random = np.random.default_rng(0)
    for name, weight in weights.items():
        values = random.normal(size=weight) if isinstance(weight, tuple) else weight
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(values, np.float32), name))
    onnx.save(model, path)
    return path


def outputs_of(model, x):
    session = onnxruntime.InferenceSession(str(model))
    return session.run(None, {session.get_inputs()[0].name: np.asarray(x, np.float32)})


def enlarged(values, width, height):
    """Bilinearly, between the pixels' centres, over the last two axes."""
    for axis, length in ((-1, width), (-2, height)):
        cells = values.shape[axis]
        place = np.clip((np.arange(length) + 0.5) * cells / length - 0.5, 0, cells - 1)
        low = place.astype(int)
        share = (place - low).reshape(-1, *[1] * (-1 - axis))
        values = (
            values.take(low, axis) * (1 - share) + values.take(np.minimum(low + 1, cells - 1), axis) * share
        )
    return values


def pixels_of(path):
    return np.asarray(Image.open(path).convert("RGB"))


def tensor_of(path, width, height, mean=0, deviation=255):
    resized = enlarged(pixels_of(path).transpose(2, 0, 1).astype(float), width, height)
    return ((resized - np.reshape(mean, (-1, 1, 1))) / np.reshape(deviation, (-1, 1, 1)))[None]


def scene(path="scene.png", size=(96, 72), seed=0):
    """Smooth, and of many colours."""
    coarse = np.random.default_rng(seed).uniform(20, 235, (3, 4, 5))
    Image.fromarray(enlarged(coarse, *size).transpose(1, 2, 0).round().astype(np.uint8)).save(path)
    return path


def classes_of(segments, size):
    """-1 where no segment is. No two may overlap."""
    classes = np.full(size[::-1], -1)
    for segment in segments:
        inside = coco_mask.decode(segment["mask"]) > 0
        assert inside.any()
        assert (classes[inside] == -1).all()
        classes[inside] = segment["class"]
    return classes


def depth_model(path="depth.onnx", size=(32, 24)):
    """Its depth is the red of the picture, as ImageNet's recipe gives it, plus 3."""
    width, height = size
    graph = f"""g (float[1,3,{height},{width}] x) => (float[1,{height},{width}] y) <int64[1] one = {{1}}> {{
        z = Conv(x, w, b)
        r = Relu(z)
        y = Squeeze(r, one) }}"""
    return net(graph, path, w=np.reshape([1, 0, 0], (1, 3, 1, 1)), b=[3])


def doubler(path="double.onnx", sides="24,32", doubled="48,64", ending="y = Identity(big)", **more):
    """Repeats each pixel, through a pixel shuffle."""
    graph = f"""g (float[1,3,{sides}] x) => (float[1,3,{doubled}] y) {{
        z = Conv(x, w)
        big = DepthToSpace<blocksize = 2, mode = "CRD">(z)
        {ending} }}"""
    return net(graph, path, w=np.eye(3).repeat(4, 0).reshape(12, 3, 1, 1), **more)
