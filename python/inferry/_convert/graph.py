"""Edits that make an ONNX model acceptable to the makers' converters. None changes what it computes."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

STANDARD = ("", "ai.onnx")


def graphs_in(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            for inner in [attribute.g] if attribute.HasField("g") else attribute.graphs:
                yield from graphs_in(inner)


def inputs_of(model: onnx.ModelProto) -> list[onnx.ValueInfoProto]:
    weights = {weight.name for weight in model.graph.initializer}
    return [value for value in model.graph.input if value.name not in weights]


def shape_of(value: onnx.ValueInfoProto) -> list[int]:
    """0 stands for an axis that is not fixed."""
    return [max(axis.dim_value, 0) for axis in value.type.tensor_type.shape.dim]


def opset_of(model: onnx.ModelProto) -> int:
    return max(int(entry.version) for entry in model.opset_import if entry.domain in STANDARD)


def is_quantized(model: onnx.ModelProto) -> bool:
    return any(
        "QuantizeLinear" in node.op_type or "QLinear" in node.op_type or node.op_type == "DequantizeLinear"
        for node in model.graph.node
    )


def replace(repeated: Any, items: list[Any]) -> None:
    del repeated[:]
    repeated.extend(items)


def widen_floats(model: onnx.ModelProto) -> None:
    """Turns a float16 model into a float32 one."""

    def widen(tensor: TensorProto) -> None:
        if tensor.data_type == TensorProto.FLOAT16:
            tensor.CopyFrom(
                numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float32), tensor.name)
            )

    for graph in graphs_in(model.graph):
        for weight in graph.initializer:
            widen(weight)
        for value in (*graph.input, *graph.output, *graph.value_info):
            if value.type.tensor_type.elem_type == TensorProto.FLOAT16:
                value.type.tensor_type.elem_type = TensorProto.FLOAT
        for attribute in (attribute for node in graph.node for attribute in node.attribute):
            if attribute.HasField("t"):
                widen(attribute.t)
            elif attribute.name in ("to", "dtype") and attribute.i == TensorProto.FLOAT16:
                attribute.i = TensorProto.FLOAT


def constants_to_weights(model: onnx.ModelProto) -> None:
    """A quantizer takes only initializers for weights."""
    kept = []
    for node in model.graph.node:
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            model.graph.initializer.append(node.attribute[0].t)
            model.graph.initializer[-1].name = node.output[0]
        else:
            kept.append(node)
    replace(model.graph.node, kept)


def fix_inputs(model: onnx.ModelProto, values: Mapping[str, NDArray[Any]]) -> None:
    """Makes weights of inputs that never change."""
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in values.items())
    replace(model.graph.input, inputs_of(model))


def take_channels_first(model: onnx.ModelProto) -> None:
    """Gives a model that takes NHWC an NCHW input, which is what converters assume."""
    picture = model.graph.input[0]
    batch, height, width, channels = shape_of(picture)
    name = f"{picture.name}_nchw"
    model.graph.node.insert(0, helper.make_node("Transpose", [name], [picture.name], perm=[0, 2, 3, 1]))
    picture.CopyFrom(
        helper.make_tensor_value_info(
            name, picture.type.tensor_type.elem_type, [batch, channels, height, width]
        )
    )


def declare_outputs(model: onnx.ModelProto, arrays: Mapping[str, NDArray[Any]]) -> None:
    """Declares the outputs as a run has shown them."""
    del model.graph.value_info[:]
    for output in model.graph.output:
        array = arrays[output.name]
        output.CopyFrom(
            helper.make_tensor_value_info(
                output.name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
            )
        )


def split_outputs(model: onnx.ModelProto) -> bool:
    """Gives the parts of a [batch, channels, cells] output in its place, if a Concat joins them."""
    readers = {name for node in model.graph.node for name in node.input}
    for index, output in enumerate(model.graph.output):
        join = next((node for node in model.graph.node if output.name in node.output), None)
        if (
            join
            and join.op_type == "Concat"
            and join.attribute[0].i == 1
            and len(shape_of(output)) == 3
            and output.name not in readers
        ):
            parts = [
                helper.make_tensor_value_info(name, output.type.tensor_type.elem_type, None)
                for name in join.input
            ]
            replace(
                model.graph.output, [*model.graph.output[:index], *parts, *model.graph.output[index + 1 :]]
            )
            model.graph.node.remove(join)
            return True
    return False


def append_sigmoid(model: onnx.ModelProto, output: onnx.ValueInfoProto) -> None:
    logits, output.name = output.name, f"{output.name}_sigmoid"
    model.graph.node.append(helper.make_node("Sigmoid", [logits], [output.name], name=f"{output.name}_node"))


def _model_of(
    nodes: list[onnx.NodeProto], inputs: list[onnx.ValueInfoProto], outputs: list[onnx.ValueInfoProto]
) -> bytes:
    graph = helper.make_graph(nodes, "inferry", inputs, outputs)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return bytes(model.SerializeToString())


def echo_of(model: onnx.ModelProto) -> bytes:
    """A model with the same inputs that gives them back in order, which shows what inferry feeds them."""
    inputs = inputs_of(model)
    outputs = [helper.make_value_info(f"{value.name}/echo", value.type) for value in inputs]
    nodes = [helper.make_node("Identity", [a.name], [b.name]) for a, b in zip(inputs, outputs, strict=True)]
    return _model_of(nodes, inputs, outputs)


def stand_in_for(model: onnx.ModelProto) -> bytes:
    """A model whose outputs are whatever it is given, flat, as the inputs "0", "1" and so on.

    It lets inferry's decoders read another runtime's outputs, knowing as little as they would on the device.
    """
    nodes, inputs = [], [model.graph.input[0]]
    for index, output in enumerate(model.graph.output):
        shape = shape_of(output)
        inputs.append(
            helper.make_tensor_value_info(
                str(index), output.type.tensor_type.elem_type, [int(np.prod(shape))]
            )
        )
        nodes.append(
            helper.make_node(
                "Constant", [], [f"{index}/shape"], value=numpy_helper.from_array(np.array(shape, np.int64))
            )
        )
        nodes.append(helper.make_node("Reshape", [str(index), f"{index}/shape"], [output.name]))
    return _model_of(nodes, inputs, list(model.graph.output))
