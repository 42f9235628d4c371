#pragma once

#include <optional>

#include "graph/graph.h"
#include "runtime/backend.h"

namespace inferry::runtime {

/// One stored form of a network.
struct Artifact {
  std::string name;  ///< As the user gave it, for messages.
  fs::path path;     ///< Empty for a model in memory.
  Format format = Format::onnx;
  std::optional<graph::Graph> graph;  ///< For ONNX.
  std::string bytes;                  ///< For the other formats.

  /// Takes a file, a folder that holds one model, or a hub address.
  static Artifact open(const fs::path& location);
  static Artifact open(const ModelBytes& bytes);
};

}  // namespace inferry::runtime
