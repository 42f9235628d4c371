#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "graph/weight.h"
#include "inferry/model.h"
#include "io/files.h"

namespace onnx {
class ModelProto;
}

namespace inferry::graph {

/// Where a model's weights are.
struct WeightFiles {
  fs::path folder{};  ///< Empty for a model in memory.
  std::map<std::string, std::span<const std::byte>> in_memory{};
  std::function<void(const std::string& name)> fetch{};  ///< If set, brings a missing file into `folder`.
  std::shared_ptr<const File> model{};                   ///< If set, the file that the model's bytes are of.
};

/// An ONNX model. Large weights are held apart and shared, so a copy to edit costs little.
/// Protobuf keeps the fields that it does not know, so models newer than our ONNX library pass through whole.
class Graph {
 public:
  Graph(std::string_view bytes, const WeightFiles& weight_files);
  Graph(const Graph& other);
  Graph(Graph&& other) noexcept;
  Graph& operator=(Graph&& other) noexcept;
  ~Graph();

  std::vector<TensorInfo> inputs() const;
  std::vector<TensorInfo> outputs() const;
  std::vector<Layer> layers() const;
  std::map<std::string, std::string> metadata() const;

  /// A self-contained ONNX file, unless `weight_folder` is set.
  std::string serialize() const { return serialize_with(true); }

  /// The same without the large weights, but for those of custom nodes. It can be read, and not run.
  std::string serialize_outline() const { return serialize_with(false); }

  /// Hands over what `serialize` gives, a piece at a time.
  void write(const std::function<void(std::string_view)>& take) const { write_with(true, take); }

  /// Frees the large weights that came from files, in all copies of the graph. What needs them later reads
  /// them again, and throws if they have changed.
  void drop_weights() const;

  /// Of the large weights.
  std::size_t weight_bytes() const;

  /// Of the graph and all its weights.
  std::string digest() const;

  /// The value of an initializer or Constant node of the main graph. It must not be changed.
  std::optional<Tensor> weight(const std::string& name) const;

  /// Set only where the weights are too large for one protobuf message and so stay in their files.
  const fs::path& weight_folder() const { return weight_folder_; }

  const onnx::ModelProto& proto() const { return *proto_; }
  onnx::ModelProto& proto() { return *proto_; }

 private:
  std::string serialize_with(bool all_weights) const;
  void write_with(bool all_weights, const std::function<void(std::string_view)>& take,
                  const std::function<void(std::size_t)>& expect = {}) const;

  std::unique_ptr<onnx::ModelProto> proto_;
  std::map<std::string, std::shared_ptr<Weight>> weights_;
  fs::path weight_folder_;
};

}  // namespace inferry::graph
