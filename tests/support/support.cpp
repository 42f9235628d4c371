#include "support/support.h"

#include <onnx/defs/parser.h>

namespace inferry::test {

std::string onnx_from(const std::string& graph) {
  onnx::ModelProto model;
  const std::string text = R"(<ir_version: 8, opset_import: ["" : 15]>)" + graph;
  if (const auto status = onnx::OnnxParser::Parse(model, text.c_str()); !status.IsOK())
    throw std::runtime_error(status.ErrorMessage());
  for (auto& node : *model.mutable_graph()->mutable_node()) node.set_name("layer_" + node.output(0));
  return model.SerializeAsString();
}

}  // namespace inferry::test
