#include "graph/external_weights.h"

#include <fcntl.h>
#include <unistd.h>

#include "core/error.h"
#include "core/text.h"
#include "graph/index.h"

namespace inferry::graph {
namespace {

constexpr std::uint64_t max_inline_bytes = 2'000'000'000;

struct Extent {
  onnx::TensorProto* tensor;
  std::string file{};
  std::uint64_t offset = 0;
  std::optional<std::uint64_t> length{};
};

Extent extent_of(onnx::TensorProto& tensor) {
  Extent extent{&tensor};
  for (const auto& entry : tensor.external_data()) {
    const auto number = [&] {
      const auto value = parse_number<std::uint64_t>(entry.value());
      if (!value)
        fail("the {} of weight \"{}\" is damaged; export the model again", entry.key(), tensor.name());
      return *value;
    };
    if (entry.key() == "location") extent.file = entry.value();
    if (entry.key() == "offset") extent.offset = number();
    if (entry.key() == "length") extent.length = number();
  }
  return extent;
}

std::vector<Extent> external_tensors(onnx::ModelProto& model) {
  std::vector<Extent> extents;
  const auto note = [&](onnx::TensorProto& tensor) {
    if (tensor.data_location() == onnx::TensorProto::EXTERNAL) extents.push_back(extent_of(tensor));
  };
  for_each_graph(*model.mutable_graph(), [&](onnx::GraphProto& graph) {
    for (auto& initializer : *graph.mutable_initializer()) note(initializer);
    for (Node& node : *graph.mutable_node()) {
      for (auto& attribute : *node.mutable_attribute()) {
        if (attribute.has_t()) note(*attribute.mutable_t());
      }
    }
  });
  return extents;
}

/// A model must not be able to read a file that the user did not put beside it.
void check_inside_folder(const std::string& name) {
  const fs::path path = fs::path(name).lexically_normal();
  if (name.empty() || name.find('\0') != std::string::npos || path.is_absolute() || *path.begin() == "..") {
    fail("its weights are in \"{}\", outside the model's folder; save the model with its weights beside it",
         name);
  }
}

std::uint64_t size_of_file(const std::string& name, const WeightFiles& files) {
  if (const auto found = files.in_memory.find(name); found != files.in_memory.end())
    return found->second.size();
  if (files.folder.empty()) fail("its weights are in \"{}\"; add that file to ModelBytes::weights", name);
  check_inside_folder(name);
  const fs::path path = files.folder / name;
  if (!is_file(path) && files.fetch) files.fetch(name);
  if (!is_file(path)) fail("its weights file {} is missing; copy it beside the model", path.string());
  return fs::file_size(path);
}

std::string read_extent(const Extent& extent, const WeightFiles& files) {
  if (const auto found = files.in_memory.find(extent.file); found != files.in_memory.end()) {
    return {reinterpret_cast<const char*>(found->second.data()) + extent.offset, *extent.length};
  }
  const File file(files.folder / extent.file, O_RDONLY);
  lseek(file.descriptor(), static_cast<off_t>(extent.offset), SEEK_SET);
  return file.read(*extent.length);
}

}  // namespace

bool load_external_weights(onnx::ModelProto& model, const WeightFiles& files) {
  std::vector<Extent> extents = external_tensors(model);
  if (extents.empty()) return true;
  std::uint64_t total = model.ByteSizeLong();
  for (Extent& extent : extents) {
    const std::uint64_t size = size_of_file(extent.file, files);
    if (extent.offset > size || extent.length.value_or(0) > size - extent.offset) {
      fail("its weights file {} is truncated at {} bytes; copy it again", extent.file, size);
    }
    extent.length = extent.length.value_or(size - extent.offset);
    total += *extent.length;
  }
  if (total > max_inline_bytes) {
    if (files.folder.empty()) fail("a model in memory can have 2 GB of weights at most; open it by its path");
    return false;
  }
  for (const Extent& extent : extents) {
    extent.tensor->set_raw_data(read_extent(extent, files));
    extent.tensor->clear_external_data();
    extent.tensor->clear_data_location();
  }
  return true;
}

}  // namespace inferry::graph
