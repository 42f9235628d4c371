#include "graph/external_weights.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "core/error.h"
#include "core/text.h"
#include "graph/index.h"
#include "graph/types.h"

namespace inferry::graph {
namespace {

constexpr std::uint64_t max_inline_bytes = 2'000'000'000;

struct Extent {
  onnx::TensorProto* tensor;
  std::string file{};
  std::uint64_t offset = 0;
  std::optional<std::uint64_t> length{};
};

/// Empty for a type that we do not know, or a shape that is damaged.
std::optional<std::uint64_t> byte_size_of(const onnx::TensorProto& tensor) {
  const std::optional<DataType> type = from_onnx_type(tensor.data_type());
  if (!type) return std::nullopt;
  std::uint64_t bytes = size_of(*type);
  for (const std::int64_t axis : tensor.dims()) {
    if (axis < 0 || __builtin_mul_overflow(bytes, axis, &bytes)) return std::nullopt;
  }
  return bytes;
}

Extent extent_of(onnx::TensorProto& tensor) {
  Extent extent{.tensor = &tensor, .length = byte_size_of(tensor)};  // ONNX lets the length be left out.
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

/// Finds them wherever ONNX can hold a tensor, since a runtime would look for any other in the working
/// folder.
struct ExternalTensors {
  std::vector<Extent> extents{};

  template <class Part>
  void add(google::protobuf::RepeatedPtrField<Part>& parts) {
    for (Part& part : parts) add(part);
  }

  void add(onnx::TensorProto& tensor) {
    if (tensor.data_location() == onnx::TensorProto::EXTERNAL) extents.push_back(extent_of(tensor));
  }

  void add(onnx::SparseTensorProto& tensor) {
    if (tensor.has_values()) add(*tensor.mutable_values());
    if (tensor.has_indices()) add(*tensor.mutable_indices());
  }

  void add(onnx::AttributeProto& attribute) {
    if (attribute.has_t()) add(*attribute.mutable_t());
    if (attribute.has_sparse_tensor()) add(*attribute.mutable_sparse_tensor());
    if (attribute.has_g()) add(*attribute.mutable_g());
    add(*attribute.mutable_tensors());
    add(*attribute.mutable_sparse_tensors());
    add(*attribute.mutable_graphs());
  }

  void add(Node& node) { add(*node.mutable_attribute()); }
  void add(onnx::FunctionProto& function) { add(*function.mutable_node()); }

  void add(onnx::GraphProto& graph) {
    add(*graph.mutable_initializer());
    add(*graph.mutable_sparse_initializer());
    add(*graph.mutable_node());
  }
};

bool is_within(const fs::path& path, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first == folder.end();
}

/// An archive can hold links too. Only the hub's cache may use them to leave the folder: the files under its
/// snapshots/ are links into the blobs/ beside that.
void check_links(const fs::path& path, const fs::path& folder) {
  const fs::path target = fs::canonical(path);
  const fs::path home = fs::canonical(folder);
  const fs::path store = target.parent_path();
  if (is_within(target, home) ||
      (store.filename() == "blobs" && is_within(home, store.parent_path() / "snapshots")))
    return;
  fail("its weights file {} is a link to {}, outside the model's folder; copy that file beside the model",
       path.string(), target.string());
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
  check_links(path, files.folder);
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

bool load_external_weights(onnx::ModelProto& model, const WeightFiles& files, WeightPlaces& places) {
  ExternalTensors found;
  found.add(*model.mutable_graph());
  found.add(*model.mutable_functions());
  std::vector<Extent>& extents = found.extents;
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
  constexpr std::size_t most_open_files = 4;  // Some exporters write one for each weight.
  std::map<std::string, std::shared_ptr<const File>> kept;
  for (const Extent& extent : extents) {
    if (!files.in_memory.contains(extent.file) && !kept.contains(extent.file) &&
        kept.size() < most_open_files)
      kept[extent.file] = keep_open(files.folder / extent.file);
    if (kept.contains(extent.file)) places[extent.tensor] = {kept.at(extent.file), extent.offset};
    extent.tensor->set_raw_data(read_extent(extent, files));
    extent.tensor->clear_external_data();
    extent.tensor->clear_data_location();
  }
  return true;
}

}  // namespace inferry::graph
