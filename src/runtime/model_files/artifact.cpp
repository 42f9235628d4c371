#include "runtime/model_files/artifact.h"

#include <algorithm>

#include "core/error.h"
#include "runtime/hub/hub.h"
#include "runtime/model_files/engine_file.h"
#include "runtime/model_files/format.h"
#include "runtime/model_files/plan_prefix.h"

namespace inferry::runtime {
namespace {

/// Ultralytics exports some formats as a folder.
fs::path model_in(const fs::path& folder) {
  constexpr std::array extensions{".onnx", ".xml", ".rknn", ".dlc", ".engine", ".plan", ".ferry"};
  std::vector<std::string> found;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename().string();
    if (!name.starts_with('.') && std::ranges::count(extensions, extension_of(name)) > 0)
      found.push_back(name);
  }
  if (found.empty()) fail("a folder without a model; name the model's file");
  if (found.size() > 1) fail("a folder with {} models; name one of them", found.size());
  return folder / found[0];
}

std::vector<Artifact> load(std::string name, const fs::path& path, std::string_view bytes,
                           const graph::WeightFiles& weights) {
  if (is_engine_file(bytes, path)) return read_engine(bytes, name, path);
  Artifact artifact{std::move(name), path, sniff_format(bytes, path)};
  if (artifact.format == Format::onnx) {
    artifact.graph.emplace(bytes, weights);
  } else {
    artifact.bytes = bytes;
  }
  return {artifact};
}

}  // namespace

std::map<std::string, std::string> Artifact::metadata() const {
  return graph ? graph->metadata() : read_plan_file(bytes).value_or(PlanFile{}).metadata;
}

std::string_view Artifact::model_bytes() const {
  return read_plan_file(bytes).value_or(PlanFile{bytes}).plan;
}

std::vector<Artifact> Artifact::open(const fs::path& location) {
  return about(location.string(), [&] {
    fs::path path = location;
    graph::WeightFiles weights;
    if (const auto address = HubFile::parse(location.string())) {
      path = address->fetch_model();
      weights.fetch = [address](const std::string& name) { address->sibling(name).fetch(); };
    } else if (location.string().find("://") != std::string::npos && !is_file(location)) {
      fail("only hf://OWNER/REPO/FILE addresses are downloaded; fetch the file and give its path");
    } else if (is_folder(location)) {
      path = model_in(location);
    }
    weights.folder = path.has_parent_path() ? path.parent_path() : ".";
    weights.model = graph::keep_open(path);
    return load(location.string(), path, read_model_file(path), weights);
  });
}

std::vector<Artifact> Artifact::open(const ModelBytes& bytes) {
  const std::string name = "the model in memory";
  const std::string_view model(reinterpret_cast<const char*>(bytes.model.data()), bytes.model.size());
  return about(name, [&] { return load(name, {}, model, {.in_memory = bytes.weights}); });
}

}  // namespace inferry::runtime
