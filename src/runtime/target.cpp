#include "runtime/target.h"

#include "core/error.h"
#include "graph/edit.h"
#include "graph/precompiled.h"
#include "graph/specialise.h"

namespace inferry::runtime {

graph::Graph edited_graph(const Artifact& artifact, const VariantKey& key) {
  graph::Graph graph = artifact.graph.value();
  about(artifact.name, [&] {
    if (graph::precompiled_by(graph) && (!key.outputs.empty() || !key.shapes.empty()))
      fail(
          "it was compiled ahead, so its outputs and shapes cannot change; give the original ONNX model "
          "instead");
    graph::select_outputs(graph, key.outputs);
    if (key.part == branch_part)
      return graph::keep_branch(graph,
                                {key.shapes.begin()->first, DataType::float32, key.shapes.begin()->second});
    if (key.part == resized_part) {
      const TensorInfo own = graph.inputs().at(0);
      const std::size_t rows = own.layout == Layout::nhwc ? 1 : 2;
      const auto size_in = [&](const Shape& shape) {
        return Size{static_cast<int>(shape.at(rows + 1)), static_cast<int>(shape.at(rows))};
      };
      const Size from = size_in(own.shape);
      if (from.width > 0 && from.height > 0)
        graph::resize_constants(graph, from, size_in(key.shapes.at(own.name)));
    }
    graph::set_input_shapes(graph, key.shapes);
  });
  return graph;
}

}  // namespace inferry::runtime
