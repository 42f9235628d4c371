"""Writes model.onnx, on which runtimes are compared alone, and shape.json: from a YOLO's file, or else ResNet-18."""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.utils
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper

from common import ROOT

sys.path.insert(0, str(ROOT / "examples/demo"))
from make_detr import read_safetensors


def head_maps(graph: onnx.GraphProto) -> list[str]:
    """The last convolutions, but for the one that takes the mean of YOLOv8's distributions."""
    producers = {name: node for node in graph.node for name in node.output}
    maps, pending, seen = [], [graph.output[0].name], set()
    while pending:
        name = pending.pop()
        if name in seen or name not in producers or producers[name].op_type == "Shape":
            continue
        seen.add(name)
        if producers[name].op_type == "Conv" and "dfl" not in producers[name].name:
            maps.append(name)
        else:
            pending += producers[name].input
    return sorted(maps)


def widen(graph: onnx.GraphProto) -> None:
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    for tensor in [*graph.initializer, *(attribute.t for attribute in attributes)]:
        if tensor.data_type == TensorProto.FLOAT16:
            tensor.CopyFrom(
                numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float32), tensor.name)
            )
    for attribute in attributes:
        if attribute.name == "to" and attribute.i == TensorProto.FLOAT16:
            attribute.i = TensorProto.FLOAT
    for value in [*graph.input, *graph.output]:
        value.type.tensor_type.elem_type = TensorProto.FLOAT
    del graph.value_info[:]


def yolo(path: str) -> onnx.ModelProto:
    """In float32, and cut at its head maps, as inferry runs it."""
    model = onnx.load(path)
    widen(model.graph)
    extractor = onnx.utils.Extractor(onnx.shape_inference.infer_shapes(model))
    return extractor.extract_model([model.graph.input[0].name], head_maps(model.graph))


def resnet18() -> onnx.ModelProto:
    """timm's weights (Apache-2.0), with each normalisation folded into its convolution."""
    weights = read_safetensors(Path(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
    nodes: list[onnx.NodeProto] = []
    constants: list[onnx.TensorProto] = []

    def op(kind: str, *inputs: Any, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else f"w{len(nodes)}_{i}" for i, value in enumerate(inputs)]
        constants.extend(
            numpy_helper.from_array(v, n) for v, n in zip(inputs, names, strict=True) if v is not n
        )
        nodes.append(helper.make_node(kind, names, [f"t{len(nodes)}"], **attributes))
        return f"t{len(nodes) - 1}"

    def conv(x: str, name: str, norm: str, stride: int = 1) -> str:
        scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + np.float32(1e-5))
        kernel = weights[f"{name}.weight"] * scale[:, None, None, None]
        bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale
        side = kernel.shape[-1]
        return op(
            "Conv", x, kernel, bias, kernel_shape=[side] * 2, strides=[stride] * 2, pads=[side // 2] * 4
        )

    x = op("Relu", conv("images", "conv1", "bn1", 2))
    x = op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for block in (f"layer{stage}.{i}" for stage in range(1, 5) for i in range(2)):
        halves = f"{block}.downsample.0.weight" in weights
        y = op("Relu", conv(x, f"{block}.conv1", f"{block}.bn1", 2 if halves else 1))
        y = conv(y, f"{block}.conv2", f"{block}.bn2")
        x = op(
            "Relu",
            op("Add", y, conv(x, f"{block}.downsample.0", f"{block}.downsample.1", 2) if halves else x),
        )
    x = op(
        "Gemm", op("Flatten", op("GlobalAveragePool", x)), weights["fc.weight"], weights["fc.bias"], transB=1
    )
    picture = helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, 224, 224])
    logits = helper.make_tensor_value_info(x, TensorProto.FLOAT, [1, 1000])
    graph = helper.make_graph(nodes, "resnet18", [picture], [logits], constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def main() -> None:
    made = yolo(sys.argv[1]) if sys.argv[1].endswith(".onnx") else resnet18()
    onnx.save(made, "model.onnx")
    shape = [axis.dim_value for axis in made.graph.input[0].type.tensor_type.shape.dim]
    Path("shape.json").write_text(json.dumps(shape, separators=(",", ":")))


if __name__ == "__main__":
    main()
