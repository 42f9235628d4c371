#include "graph/from_text.h"

#include <onnx/defs/parser.h>

#include "core/error.h"

namespace inferry::graph {

std::string onnx_from_text(const std::string& graph) {
  onnx::ModelProto model;
  const std::string text = R"(<ir_version: 8, opset_import: ["" : 15]>)" + graph;
  if (const auto status = onnx::OnnxParser::Parse(model, text.c_str()); !status.IsOK())
    fail("{}", status.ErrorMessage());
  for (auto& node : *model.mutable_graph()->mutable_node()) node.set_name("layer_" + node.output(0));
  return model.SerializeAsString();
}

}  // namespace inferry::graph
