#include "support/support.h"

#include "graph/from_text.h"

namespace inferry::test {

std::string onnx_from(const std::string& graph) { return graph::onnx_from_text(graph); }

}  // namespace inferry::test
