"""Changes real models as exporters and converters do, by design or by mistake."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


class Graph:
    def __init__(self, path, metadata=True):
        self.model = onnx.load(path)
        self.graph = self.model.graph
        del self.graph.value_info[:]
        if not metadata:
            del self.model.metadata_props[:]
        self.added = []

    def op(self, kind, *inputs, **attributes):
        """Arrays become constants. The node is placed when the model is saved."""
        name = f"added{len(self.added)}"
        names = [value if isinstance(value, str) else f"{name}_{i}" for i, value in enumerate(inputs)]
        for value, its_name in zip(inputs, names, strict=True):
            if not isinstance(value, str):
                self.graph.initializer.append(numpy_helper.from_array(np.asarray(value), its_name))
        self.added.append(helper.make_node(kind, names, [name], name, **attributes))
        return name

    def after(self, tensor, change):
        """Whatever read the tensor reads `change(tensor)` instead."""
        changed = change(tensor)
        for node in self.graph.node:
            node.input[:] = [changed if name == tensor else name for name in node.input]
        for output in self.graph.output:
            if output.name == tensor:
                output.name = changed
        return self

    def before(self, change):
        return self.after(self.graph.input[0].name, change)

    def outputs(self, names):
        del self.graph.output[:]
        self.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in names)
        return self

    def scale(self, weight, factor):
        (stored,) = (one for one in self.graph.initializer if one.name == weight)
        value = numpy_helper.to_array(stored)
        stored.CopyFrom(numpy_helper.from_array((value * factor).astype(value.dtype), weight))
        return self

    def taking_pixels(self, mean, std):
        """As a converter for an NPU leaves it: uint8 NHWC, with the normalisation built in."""
        declared = self.graph.input[0].type.tensor_type
        _, _, height, width = (axis.dim_value for axis in declared.shape.dim)

        def normalised(pixels):
            values = self.op("Cast", pixels, to=TensorProto.FLOAT)
            values = self.op("Div", self.op("Sub", values, np.float32(mean)), np.float32(std))
            return self.op("Transpose", values, perm=[0, 3, 1, 2])

        self.before(normalised)
        declared.elem_type = TensorProto.UINT8
        for axis, length in zip(declared.shape.dim, (1, height, width, 3), strict=True):
            axis.dim_value = length
        return self

    def without_rounding(self):
        """The float model that an 8-bit one stands for: only its weights stay rounded."""
        weights = {weight.name: numpy_helper.to_array(weight) for weight in self.graph.initializer}
        rounded = set()
        for node in self.graph.node:
            if node.op_type == "QuantizeLinear" and node.input[0] not in weights:
                scale, zero = weights[node.input[1]], weights[node.input[2]]
                if zero == np.iinfo(zero.dtype).min:  # A range from 0 may stand for a ReLU or ReLU6.
                    limits = [self.op("Identity", np.float32(end)) for end in (0, 255 * scale.item())]
                    node.CopyFrom(helper.make_node("Clip", [node.input[0], *limits], node.output, node.name))
                else:
                    node.CopyFrom(helper.make_node("Identity", node.input[:1], node.output, node.name))
                rounded.add(node.output[0])
            elif node.op_type == "DequantizeLinear" and node.input[0] in rounded:
                node.CopyFrom(helper.make_node("Identity", node.input[:1], node.output, node.name))
        return self

    def save(self, path="target.onnx"):
        """With its nodes in order, and only those that the outputs need."""
        producers = {name: node for node in [*self.graph.node, *self.added] for name in node.output}
        ordered, pending = {}, [output.name for output in self.graph.output]
        while pending:
            node = producers.get(pending[-1])
            inputs = node.input if node else []
            missing = [name for name in inputs if name in producers and id(producers[name]) not in ordered]
            if missing:
                pending.append(missing[0])
                continue
            pending.pop()
            if node:
                ordered.setdefault(id(node), node)
        read = {name for node in ordered.values() for name in node.input}
        weights = [weight for weight in self.graph.initializer if weight.name in read]
        saved = onnx.ModelProto()
        saved.CopyFrom(self.model)
        saved.graph.CopyFrom(
            helper.make_graph(list(ordered.values()), "g", self.graph.input, self.graph.output, weights)
        )
        onnx.save(saved, path)
        return path
