#pragma once

#include <string>

namespace inferry::graph {

/// An ONNX file of opset 15, from a graph in ONNX's text syntax.
std::string onnx_from_text(const std::string& graph);

}  // namespace inferry::graph
