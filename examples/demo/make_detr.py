"""Makes the demo's detector: DETR's published weights as an ONNX file, without PyTorch.

The weights are facebook/detr-resnet-50 (Apache-2.0; Carion et al., "End-to-End Object Detection with
Transformers", 2020). The graph is written out here, for one picture of 640x640.
"""

import argparse
import json
import struct
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Array = NDArray[Any]

REPOSITORY = "facebook/detr-resnet-50"
SIDE = 640
GRID = SIDE // 32
WIDTH = 256
HEADS = 8
LAYERS = 6
QUERIES = 100


def read_safetensors(path: Path) -> dict[str, Array]:
    data = path.read_bytes()
    (length,) = struct.unpack_from("<Q", data)
    weights = {}
    for name, entry in json.loads(data[8 : 8 + length]).items():
        if entry.get("dtype") == "F32":
            first, end = entry["data_offsets"]
            weights[name] = np.frombuffer(data, "<f4", (end - first) // 4, 8 + length + first).reshape(
                entry["shape"]
            )
    return weights


def sine_positions() -> Array:
    """Each cell's row, then its column, as waves of rising length."""
    half = WIDTH // 2
    lengths = 10000.0 ** (2 * (np.arange(half) // 2) / half)
    angles = np.arange(1, GRID + 1)[:, None] / GRID * 2 * np.pi / lengths
    waves = np.where(np.arange(half) % 2 == 0, np.sin(angles), np.cos(angles))
    return np.hstack([np.repeat(waves, GRID, axis=0), np.tile(waves, (GRID, 1))])[None].astype(np.float32)


class Detr:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self, weights: dict[str, Array]) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def op(self, kind: str, *inputs: str | Array, result: str = "", **attributes: Any) -> str:
        names = [self.constant(value) if isinstance(value, np.ndarray) else value for value in inputs]
        name = f"{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [result or name], name, **attributes))
        return result or name

    def constant(self, value: Array) -> str:
        self.constants.append(numpy_helper.from_array(value, f"constant_{len(self.constants)}"))
        return self.constants[-1].name

    def affine(self, name: str) -> tuple[Array, Array]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def convolve(self, x: str, conv: str, norm: str, stride: int = 1) -> str:
        """With its batch normalisation folded in."""
        gain, bias = self.affine(norm)
        gain = gain / np.sqrt(self.weights[f"{norm}.running_var"] + 1e-5)
        bias = bias - self.weights[f"{norm}.running_mean"] * gain
        kernel = self.weights[f"{conv}.weight"] * gain[:, None, None, None]
        side = kernel.shape[-1]
        return self.op(
            "Conv", x, kernel, bias, kernel_shape=[side] * 2, strides=[stride] * 2, pads=[side // 2] * 4
        )

    def bottleneck(self, x: str, name: str, stride: int) -> str:
        y = self.op("Relu", self.convolve(x, f"{name}.conv1", f"{name}.bn1"))
        y = self.op("Relu", self.convolve(y, f"{name}.conv2", f"{name}.bn2", stride))
        y = self.convolve(y, f"{name}.conv3", f"{name}.bn3")
        if f"{name}.downsample.0.weight" in self.weights:
            x = self.convolve(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return self.op("Relu", self.op("Add", x, y))

    def resnet(self, x: str, name: str) -> str:
        x = self.op("Relu", self.convolve(x, f"{name}.conv1", f"{name}.bn1", 2))
        x = self.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        for stage, blocks in enumerate([3, 4, 6, 3], 1):
            for block in range(blocks):
                x = self.bottleneck(x, f"{name}.layer{stage}.{block}", 2 if stage > 1 and block == 0 else 1)
        return x

    def linear(self, x: str, name: str, factor: float = 1, result: str = "") -> str:
        weight, bias = self.affine(name)
        return self.op("Add", self.op("MatMul", x, weight.T * factor), bias * factor, result=result)

    def normalise(self, x: str, name: str) -> str:
        return self.op("LayerNormalization", x, *self.affine(name))

    def attend(self, x: str, query: str, key: str, value: str, name: str) -> str:
        def by_head(source: str, projection: str, order: list[int], factor: float = 1) -> str:
            projected = self.linear(source, f"{name}.{projection}_proj", factor)
            return self.op(
                "Transpose",
                self.op("Reshape", projected, np.array([1, -1, HEADS, WIDTH // HEADS])),
                perm=order,
            )

        queries = by_head(query, "q", [0, 2, 1, 3], (WIDTH // HEADS) ** -0.5)
        shares = self.op("Softmax", self.op("MatMul", queries, by_head(key, "k", [0, 2, 3, 1])), axis=-1)
        mixed = self.op(
            "Transpose", self.op("MatMul", shares, by_head(value, "v", [0, 2, 1, 3])), perm=[0, 2, 1, 3]
        )
        joined = self.linear(self.op("Reshape", mixed, np.array([1, -1, WIDTH])), f"{name}.out_proj")
        return self.normalise(self.op("Add", x, joined), f"{name}_layer_norm")

    def attend_to_self(self, x: str, positions: str, name: str) -> str:
        placed = self.op("Add", x, positions)
        return self.attend(x, placed, placed, x, f"{name}.self_attn")

    def feed_forward(self, x: str, name: str) -> str:
        y = self.linear(self.op("Relu", self.linear(x, f"{name}.fc1")), f"{name}.fc2")
        return self.normalise(self.op("Add", x, y), f"{name}.final_layer_norm")

    def graph(self) -> onnx.GraphProto:
        features = self.resnet("pixel_values", "model.backbone.conv_encoder.model")
        features = self.op("Conv", features, *self.affine("model.input_projection"), kernel_shape=[1, 1])
        memory = self.op("Transpose", self.op("Reshape", features, np.array([1, WIDTH, -1])), perm=[0, 2, 1])
        cells = self.constant(sine_positions())
        for name in (f"model.encoder.layers.{layer}" for layer in range(LAYERS)):
            memory = self.feed_forward(self.attend_to_self(memory, cells, name), name)

        keys = self.op("Add", memory, cells)
        queries = self.constant(self.weights["model.query_position_embeddings.weight"][None])
        x = self.constant(np.zeros((1, QUERIES, WIDTH), np.float32))
        for name in (f"model.decoder.layers.{layer}" for layer in range(LAYERS)):
            x = self.attend_to_self(x, queries, name)
            x = self.attend(x, self.op("Add", x, queries), keys, memory, f"{name}.encoder_attn")
            x = self.feed_forward(x, name)
        x = self.normalise(x, "model.decoder.layernorm")

        self.linear(x, "class_labels_classifier", result="logits")
        for layer in range(2):
            x = self.op("Relu", self.linear(x, f"bbox_predictor.layers.{layer}"))
        self.op("Sigmoid", self.linear(x, "bbox_predictor.layers.2"), result="pred_boxes")

        def tensor(name: str, *shape: int) -> onnx.ValueInfoProto:
            return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)

        classes = len(self.weights["class_labels_classifier.bias"])
        outputs = [tensor("logits", 1, QUERIES, classes), tensor("pred_boxes", 1, QUERIES, 4)]
        return helper.make_graph(
            self.nodes, "detr", [tensor("pixel_values", 1, 3, SIDE, SIDE)], outputs, self.constants
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the .onnx file to write")
    output: Path = parser.parse_args().output

    weights = read_safetensors(Path(hf_hub_download(REPOSITORY, "model.safetensors")))
    config = json.loads(Path(hf_hub_download(REPOSITORY, "config.json")).read_text())
    model = helper.make_model(
        Detr(weights).graph(), opset_imports=[helper.make_opsetid("", 17)], ir_version=8
    )
    helper.set_model_props(model, {"names": json.dumps(config["id2label"])})
    output.parent.mkdir(parents=True, exist_ok=True)
    partial = output.with_suffix(".part")
    partial.write_bytes(model.SerializeToString())
    partial.replace(output)


if __name__ == "__main__":
    main()
