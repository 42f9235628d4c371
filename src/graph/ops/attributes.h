// Attributes between their three forms: ONNX's, ours, and the C ABI's.
#pragma once

#include "inferry/attributes.h"
#include "inferry/op.h"

namespace onnx {
class NodeProto;
}

namespace inferry::graph {

/// Those of the node itself, and for a generic `Plugin` node the entries of its JSON `info`.
Attributes attributes_of(const onnx::NodeProto& node);
void set_attribute(onnx::NodeProto& node, const std::string& name, const Attribute& value);

/// The op that a node names: its type, or the `name` of a generic `Plugin` node.
std::string op_name_of(const onnx::NodeProto& node);

/// Exactly the attributes that the op declares, in their types. Throws for any other, or a missing one.
Attributes checked_attributes(const inferry_op& op, Attributes given);

Attribute from_c(const inferry_attribute& attribute);
std::string to_json(const Attributes& attributes);

}  // namespace inferry::graph
