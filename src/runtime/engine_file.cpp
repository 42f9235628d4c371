#include "runtime/engine_file.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <deque>

#include "core/error.h"
#include "core/zip.h"

namespace inferry::runtime {
namespace {

using Json = nlohmann::ordered_json;

constexpr int format_version = 1;
constexpr const char* manifest_name = "manifest.json";

// In the order of each enumeration. A format's word is its file's extension too.
constexpr std::array<std::string_view, 5> formats{"onnx", "xml", "rknn", "dlc", "plan"};
constexpr std::array<std::string_view, 3> precisions{"float32", "float16", "bfloat16"};

template <class Enum, class Words>
Enum from_word(const Words& words, const std::string& word) {
  const auto found = std::ranges::find(words, word);
  if (found == words.end()) fail("it holds \"{}\", which this release does not know; upgrade inferry", word);
  return static_cast<Enum>(found - words.begin());
}

Json to_json(const std::vector<OpUse>& ops) {
  Json list = Json::array();
  for (const OpUse& op : ops) {
    list.push_back({{"name", op.name},
                    {"version", op.version},
                    {"node", op.node},
                    {"lowered", op.lowered},
                    {"attributes", Json::parse(op.attributes)},
                    {"weights", op.weights}});
  }
  return list;
}

Json to_json(const CompiledForm& form) {
  return {{"runtime", form.target},   {"runtime_version", form.runtime_version},
          {"device", form.device},    {"precision", precisions.at(static_cast<std::size_t>(form.precision))},
          {"shapes", form.shapes},    {"outputs", form.outputs},
          {"part", form.part},        {"ops", to_json(form.ops)},
          {"settings", form.settings}};
}

CompiledForm read_form(const Json& entry, const ZipReader& zip) {
  CompiledForm form{entry.at("runtime"), entry.at("runtime_version"), entry.at("device"),
                    from_word<Precision>(precisions, entry.at("precision"))};
  entry.at("shapes").get_to(form.shapes);
  entry.at("outputs").get_to(form.outputs);
  entry.at("part").get_to(form.part);
  form.settings = entry.value("settings", Settings{});
  for (const Json& op : entry.at("ops")) {
    form.ops.push_back({op.at("name"), op.at("version"), op.at("node"), op.at("lowered"),
                        op.at("attributes").dump(), op.at("weights")});
  }
  form.bytes = std::make_shared<std::string>(zip.read(entry.at("file")));
  return form;
}

Artifact read_model(const Json& entry, const ZipReader& zip, const std::string& name, const fs::path& path) {
  Artifact artifact{name, path, from_word<Format>(formats, entry.at("format"))};
  Engine& engine = artifact.engine.emplace();
  engine.portable = entry.at("portable");
  engine.recipe = zip.read(entry.at("recipe"));
  engine.specialisation = entry.at("specialisation");
  for (const Json& form : entry.at("compiled")) engine.compiled.push_back(read_form(form, zip));
  std::string bytes = zip.read(entry.at("file"));
  if (artifact.format == Format::onnx) {
    artifact.graph.emplace(bytes, graph::WeightFiles{});
  } else {
    artifact.bytes = std::move(bytes);
  }
  return artifact;
}

}  // namespace

bool is_engine_file(std::string_view bytes, const fs::path& path) {
  constexpr std::size_t first_name = 30;
  const bool is_zip = bytes.starts_with("PK\3\4");
  return is_zip && (extension_of(path) == ".ferry" ||
                    (bytes.size() > first_name && bytes.substr(first_name).starts_with(manifest_name)));
}

std::vector<Artifact> read_engine(std::string_view bytes, const std::string& name, const fs::path& path) {
  const ZipReader zip(bytes);
  try {
    const Json manifest = Json::parse(zip.read(manifest_name));
    if (const int version = manifest.at("ferry"); version > format_version) {
      fail("it has format version {}, and this release reads up to {}; upgrade inferry", version,
           format_version);
    }
    std::vector<Artifact> artifacts;
    for (const Json& entry : manifest.at("models")) artifacts.push_back(read_model(entry, zip, name, path));
    if (artifacts.empty()) fail("it holds no model; build it again");
    return artifacts;
  } catch (const Json::exception& error) {
    fail("its manifest is damaged ({}); build it again", error.what());
  }
}

std::string write_engine(const std::vector<Artifact>& artifacts) {
  std::vector<ZipEntry> files{{manifest_name}};
  std::deque<std::string> kept;
  const auto add = [&](const std::string& name, std::string_view bytes) {
    return files.emplace_back(ZipEntry{name, bytes}).name;
  };

  Json models = Json::array();
  for (const Artifact& artifact : artifacts) {
    const Engine& engine = artifact.engine.value();
    const std::string_view format = formats.at(static_cast<std::size_t>(artifact.format));
    std::string_view bytes = artifact.bytes;
    if (artifact.graph)
      bytes = kept.emplace_back(engine.portable ? artifact.graph->serialize()
                                                : artifact.graph->serialize_outline());
    Json model{
        {"format", format},
        {"file", add(fmt::format("{0}/{1}.{0}", format, engine.portable ? "model" : "outline"), bytes)},
        {"portable", engine.portable},
        {"recipe", add(fmt::format("{}/recipe.toml", format), engine.recipe)},
        {"specialisation", engine.specialisation},
        {"compiled", Json::array()}};
    for (const CompiledForm& form : engine.compiled) {
      Json& entry = model["compiled"].emplace_back(to_json(form));
      entry["file"] = add(fmt::format("{}/compiled/{}.bin", format, model["compiled"].size()), *form.bytes);
    }
    models.push_back(std::move(model));
  }
  const Json manifest{
      {"ferry", format_version}, {"written_by", "inferry " INFERRY_VERSION}, {"models", models}};
  files[0].bytes = kept.emplace_back(manifest.dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
  return make_zip(files);
}

}  // namespace inferry::runtime
