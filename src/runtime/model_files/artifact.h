#pragma once

#include <atomic>
#include <optional>

#include "graph/graph.h"
#include "runtime/backend.h"

namespace inferry::runtime {

/// A custom node, as an engine file records it.
struct OpUse {
  std::string name{};
  unsigned version = 0;
  std::string node{};
  bool lowered = false;
  std::string attributes{};  ///< As JSON.
  std::vector<std::string> weights{};
};

/// What a runtime saved, and all that must be the same for it to be loaded again.
struct CompiledForm {
  std::string target{};
  std::string runtime_version{};
  std::string device{};
  Precision precision = Precision::float32;
  std::map<std::string, Shape> shapes{};
  std::vector<std::string> outputs{};
  std::string part{};
  std::vector<OpUse> ops{};
  Settings settings{};  ///< Only compared, never applied: one could name a library.
  std::shared_ptr<const std::string> bytes{};
};

/// What an engine file adds to a model.
struct Engine {
  bool portable = true;          ///< Else the graph lacks its weights, and only describes what was compiled.
  std::string recipe{};          ///< As TOML.
  std::string specialisation{};  ///< The record of an equivalence check, which `predict` reads and writes.
  std::vector<CompiledForm> compiled{};
  std::shared_ptr<std::atomic<bool>> has_warned = std::make_shared<std::atomic<bool>>(false);
  bool is_read_by_evidence = true;  ///< Else by the first release, which went by shapes.
};

/// One stored form of a network.
struct Artifact {
  std::string name;  ///< As the user gave it, for messages.
  fs::path path;     ///< Empty for a model in memory.
  Format format = Format::onnx;
  std::optional<graph::Graph> graph{};  ///< For ONNX.
  std::string bytes{};                  ///< For the other formats.
  std::optional<Engine> engine{};

  /// What its exporter wrote into the file.
  std::map<std::string, std::string> metadata() const;

  /// What a runtime gets of a compiled format.
  std::string_view model_bytes() const;

  /// Takes a file, a folder that holds one model, or a hub address. An engine file may hold several.
  static std::vector<Artifact> open(const fs::path& location);
  static std::vector<Artifact> open(const ModelBytes& bytes);
};

}  // namespace inferry::runtime
