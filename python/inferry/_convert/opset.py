"""Takes a model to the opset that a converter wants. ONNX's own converter goes up well, and down only in part."""

from typing import Any

import onnx
import onnx.inliner
import onnx.version_converter
from onnx import helper, numpy_helper

from inferry._convert.graph import STANDARD, constants_to_weights, graphs_in, inputs_of, opset_of, replace
from inferry._errors import Error

REDEFINED = ("GroupNormalization",)
"""Their earlier versions take the same inputs and compute something else."""
RENAMED_MODES = {"GridSample": {b"linear": b"bilinear", b"cubic": b"bicubic"}}


def _expand_newer_ops(model: onnx.ModelProto, opset: int) -> onnx.ModelProto:
    """Replaces each op that `opset` lacks, such as Gelu, with the standard's own definition of it."""
    typed = onnx.shape_inference.infer_shapes(model).graph
    types = {value.name: value.type for value in (*typed.input, *typed.value_info, *typed.output)}
    types |= {w.name: helper.make_tensor_type_proto(w.data_type, w.dims) for w in typed.initializer}
    for index, node in enumerate(model.graph.node):
        if node.domain not in STANDARD or (
            onnx.defs.has(node.op_type, opset) and node.op_type not in REDEFINED
        ):
            continue
        schema: Any = onnx.defs.get_schema(node.op_type, opset_of(model))
        if schema.has_context_dependent_function:
            given = [types.get(name, onnx.TypeProto()).SerializeToString() for name in node.input]
            body = onnx.FunctionProto.FromString(
                schema.get_context_dependent_function(node.SerializeToString(), given)
            )
        elif schema.has_function:
            body = schema.function_body
        else:
            raise Error(f"its op {node.op_type} is newer than opset {opset}; export it with opset={opset}")
        stated = {attribute.name for attribute in node.attribute}
        node.attribute.extend(
            a.default_value
            for name, a in schema.attributes.items()
            if name not in stated and a.default_value.name
        )
        node.domain = body.domain = "inferry"
        node.op_type = body.name = f"{node.op_type}{index}"
        replace(body.opset_import, [helper.make_opsetid("", opset_of(model))])
        model.functions.append(body)
    if not model.functions:
        return model
    model.opset_import.append(helper.make_opsetid("inferry", 1))
    return onnx.inliner.inline_local_functions(model)


def _as_before(node: onnx.NodeProto, own: int, opset: int, weights: dict[str, onnx.TensorProto]) -> None:
    """Most new versions of an op only add types, or options whose defaults are the old behaviour."""
    new, old = (onnx.defs.get_schema(node.op_type, version) for version in (own, opset))
    if new.since_version == old.since_version:
        return
    if node.op_type.startswith("Reduce") and len(old.inputs) < len(node.input) and node.input[1] in weights:
        node.attribute.append(
            helper.make_attribute("axes", numpy_helper.to_array(weights[node.input.pop()]).tolist())
        )
    while node.input and not node.input[-1]:
        node.input.pop()
    lost = ["its inputs"] if len(node.input) > old.max_input else []
    for attribute in list(node.attribute):
        if attribute.name == "mode":
            attribute.s = RENAMED_MODES.get(node.op_type, {}).get(attribute.s, attribute.s)
        if attribute.name in old.attributes:
            continue
        default = new.attributes[attribute.name].default_value
        is_default = default.name and helper.get_attribute_value(default) == helper.get_attribute_value(
            attribute
        )
        is_idle = attribute.name == "num_outputs" or (
            attribute.name == "dilations" and set(attribute.ints) == {1}
        )
        lost += [] if is_default or is_idle else [attribute.name]
        node.attribute.remove(attribute)
    if lost:
        raise Error(
            f"its {node.op_type} cannot have {lost[0]} in opset {opset}; export it with opset={opset}"
        )


def _lowered(model: onnx.ModelProto, opset: int) -> onnx.ModelProto:
    own = opset_of(model)
    model = _expand_newer_ops(model, opset)
    constants_to_weights(model)
    weights = {weight.name: weight for weight in model.graph.initializer}
    for node in (node for graph in graphs_in(model.graph) for node in graph.node if node.domain in STANDARD):
        _as_before(node, own, opset, weights)
    for entry in model.opset_import:
        entry.version = opset if entry.domain in STANDARD else entry.version
    return model


def with_opset(model: onnx.ModelProto, wanted: int) -> onnx.ModelProto:
    own = opset_of(model)
    try:
        if wanted != own:
            model = (
                _lowered(model, wanted)
                if wanted < own
                else onnx.version_converter.convert_version(model, wanted)
            )
    except Error:
        raise
    except Exception as error:
        cause = str(error).strip().splitlines()[0].rpartition("failed: ")[2]
        raise Error(
            f"it cannot be taken from opset {own} to {wanted} ({cause}); export it with opset={wanted}"
        ) from None
    used = {node.domain for graph in graphs_in(model.graph) for node in graph.node} | set(STANDARD)
    replace(model.opset_import, [entry for entry in model.opset_import if entry.domain in used])
    # Older tools refuse a file that claims a newer format than its opset needs.
    model.ir_version = max(helper.find_min_ir_version_for([helper.make_opsetid("", wanted)]), 7)
    replace(model.graph.input, inputs_of(model))
    return model
