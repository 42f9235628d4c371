// An engine file names its ops and holds no code, so that opening a model never runs a stranger's library.
#include "runtime/model_files/engine_file.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <deque>
#include <set>

#include "config/documents/json_or_yaml.h"
#include "core/error.h"
#include "io/bytes.h"
#include "io/zip.h"

namespace inferry::runtime {
namespace {

// It is written in order, for people. Reading keys so would take quadratic time.
using Json = nlohmann::ordered_json;
using Parsed = nlohmann::json;

constexpr int format_version = 1;
constexpr const char* manifest_name = "manifest.json";
constexpr std::size_t max_manifest_bytes = 16 << 20;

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

[[noreturn]] void fail_damaged(std::string_view cause) {
  fail("its manifest is damaged ({}); build it again", cause);
}

std::int64_t integer(const Parsed& number) {
  if (!number.is_number_integer()) fail_damaged("it lacks a whole number");
  return number;
}

/// Hands out each file once, so that a short manifest cannot multiply a large one.
struct Files {
  ZipReader zip;
  std::set<std::string> taken{};

  std::string take(const std::string& name) {
    if (!taken.insert(name).second) fail_damaged(fmt::format("it names {} twice", name));
    return zip.read(name);
  }
};

CompiledForm read_form(const Parsed& entry, Files& files) {
  CompiledForm form;
  entry.at("runtime").get_to(form.target);
  entry.at("runtime_version").get_to(form.runtime_version);
  entry.at("device").get_to(form.device);
  form.precision = from_word<Precision>(precisions, entry.at("precision"));
  for (const auto& shape : entry.at("shapes").items())
    std::ranges::transform(shape.value(), std::back_inserter(form.shapes[shape.key()]), integer);
  entry.at("outputs").get_to(form.outputs);
  entry.at("part").get_to(form.part);
  form.settings = entry.value("settings", Settings{});
  for (const Parsed& op : entry.at("ops")) {
    OpUse& use = form.ops.emplace_back();
    op.at("name").get_to(use.name);
    use.version = static_cast<unsigned>(integer(op.at("version")));
    op.at("node").get_to(use.node);
    op.at("lowered").get_to(use.lowered);
    use.attributes = op.at("attributes").dump();
    op.at("weights").get_to(use.weights);
  }
  form.bytes = std::make_shared<std::string>(files.take(entry.at("file")));
  return form;
}

Artifact read_model(const Parsed& entry, Files& files, const std::string& name, const fs::path& path) {
  const auto format = from_word<Format>(formats, entry.at("format"));
  Artifact artifact{name, path, format};
  Engine& engine = artifact.engine.emplace();
  engine.portable = entry.at("portable");
  engine.recipe = files.take(entry.at("recipe"));
  engine.is_read_by_evidence = entry.value("read_by_evidence", false);
  engine.specialisation = entry.at("specialisation");
  for (const Parsed& form : entry.at("compiled")) engine.compiled.push_back(read_form(form, files));
  std::string bytes = files.take(entry.at("file"));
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
  return bytes.starts_with("PK\3\4") &&
         (extension_of(path) == ".ferry" || slice(bytes, first_name).starts_with(manifest_name));
}

std::vector<Artifact> read_engine(std::string_view bytes, const std::string& name, const fs::path& path) {
  Files files{ZipReader(bytes)};
  const std::string text = files.zip.read(manifest_name, max_manifest_bytes);
  if (is_too_deep(text)) fail_damaged(fmt::format("it is over the limit of {} levels", deepest_document));
  try {
    const Parsed manifest = Parsed::parse(text);
    if (const std::int64_t version = integer(manifest.at("ferry")); version > format_version) {
      fail("it has format version {}, and this release reads up to {}; upgrade inferry", version,
           format_version);
    }
    std::vector<Artifact> artifacts;
    for (const Parsed& entry : manifest.at("models"))
      artifacts.push_back(read_model(entry, files, name, path));
    if (artifacts.empty()) fail("it holds no model; build it again");
    return artifacts;
  } catch (const Parsed::exception& error) {
    fail_damaged(error.what());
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
        {"read_by_evidence", engine.is_read_by_evidence},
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
  if (files[0].bytes.size() > max_manifest_bytes) {
    fail(
        "its manifest would be over the limit of {} MiB; build for fewer runtimes, or export large "
        "attributes of custom nodes as inputs",
        max_manifest_bytes >> 20U);
  }
  return make_zip(files);
}

}  // namespace inferry::runtime
