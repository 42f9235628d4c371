#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <map>

#include "cli/commands.h"
#include "cli/terminal/console.h"
#include "inferry/error.h"

namespace inferry::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view cmake_lists = R"(cmake_minimum_required(VERSION 3.16)
project(@NAME@ LANGUAGES CXX)

# The hint is the inferry that wrote this file; -DCMAKE_PREFIX_PATH=... chooses another.
find_package(inferry REQUIRED HINTS [=[@PREFIX@]=])

add_library(@NAME@_plugin MODULE plugin.cpp)
target_link_libraries(@NAME@_plugin PRIVATE inferry::plugin)
set_target_properties(@NAME@_plugin PROPERTIES PREFIX "" OUTPUT_NAME @NAME@ CXX_VISIBILITY_PRESET hidden)
)";

constexpr std::string_view source_template =
    R"(// Says how data comes in and where results go. inferry does the rest, threads included.
#include <inferry/plugin.hpp>

#include <cstdio>

namespace plugin = inferry::plugin;

// One is made for each input. Replace the grey pictures with your camera's or your queue's.
struct Source {
  plugin::Host host;
  int frames = std::stoi(host.option("frames"));
  std::vector<std::uint8_t> pixels = std::vector<std::uint8_t>(640 * 480 * 3, 128);

  int read(inferry_input& input) {
    if (frames-- <= 0) return INFERRY_END;
    input.picture.format = INFERRY_RGB;
    input.picture.width = 640;
    input.picture.height = 480;
    input.picture.planes[0] = pixels.data();  // inferry copies them, so the buffer can be used again.
    return INFERRY_OK;
  }
};

// Gets each result, in order. result.detections and result.classes hold the same as the JSON.
struct Sink {
  void write(const inferry_result& result) { std::printf("%s\n", result.json); }
};

// For a model that inferry cannot read by itself, add a plugin::task here; see plugin.hpp.
INFERRY_PLUGIN("@NAME@", "0.1",
               plugin::config({{"frames", "3", "how many pictures the source gives"}}),
               plugin::source<Source>("@NAME@"),
               plugin::sink<Sink>("@NAME@"))
)";

constexpr std::string_view task_template =
    R"text(// Reads a model's outputs. inferry prepares the pictures, unless the task has a preprocess too.
#include <inferry/plugin.hpp>

#include <algorithm>

namespace plugin = inferry::plugin;

// One is made for each worker, so it needs no locks.
struct Task {
  plugin::Host host;

  // Replace this with your model's decoding; `inferry inspect MODEL` shows its outputs.
  void decode(const inferry_input& /*input*/, std::span<const inferry_tensor> outputs) const {
    const std::span<const float> values = plugin::values<const float>(outputs[0]);
    const auto largest = std::ranges::max_element(values) - values.begin();
    host.set_json("{\"largest_at\": " + std::to_string(largest) + "}");

    // An object is given in the tensor's pixels, and inferry maps it to the picture:
    // host.add_detection({"thing", 0, 0.9F, 8, 8, 24, 24});  // Label, class, score and corners.
    // host.add_keypoints(std::vector<inferry_keypoint>{{12, 12, 1}, {20, 12, 0.5F}});  // x, y and score.
    // host.add_mask(std::vector<float>{1, 0, 1, 0}, 2, {8, 8, 24, 24}, 0.5F);  // A grid of 2x2 over the box.
  }
};

// Whatever the runtime gives, as int8 from an NPU, the outputs come as floats.
static int configure(const inferry_host* /*host*/, inferry_needs* needs) {
  needs->outputs = INFERRY_OUTPUTS_FLOAT32;
  return INFERRY_OK;
}

INFERRY_PLUGIN("@NAME@", "0.1", plugin::config({}, configure), plugin::task<Task>("@NAME@"))
)text";

constexpr std::string_view op_template =
    R"text(// Computes the nodes of type "@NAME@", on every runtime. For now that is y = factor * x.
#include <inferry/op.hpp>

namespace op = inferry::op;

// The output has the input's shape, unless the op has a shape rule; see op.hpp.
struct Op {
  // The kernel. It runs on many threads at once.
  void cpu(const op::Node& node) const {
    const float factor = node.real("factor");
    std::ranges::transform(node.input(0), node.output().begin(), [factor](float x) { return factor * x; });
  }

  // The same as standard ONNX nodes, which a runtime can fuse or run on its device. It may be left out.
  static op::Value lower(const op::Lowering& graph) {
    return graph.add("Mul", {graph.value(0), graph.constant(double{graph.real("factor")})});
  }
};

INFERRY_PLUGIN("@NAME@", "0.1", op::define<Op>({.name = "@NAME@", .attributes = {{"factor", 2.0}}}))
)text";

constexpr std::string_view sink_template =
    R"text(// Says where results go. Replace the printing with your database, queue or device.
#include <inferry/plugin.hpp>

#include <cstdio>

namespace plugin = inferry::plugin;

// One is made for each -o @NAME@, or -o @NAME@:ARGUMENT.
struct Sink {
  plugin::Host host;
  std::string argument;

  // Gets each result, in order. result.json has all of it. Throw if it cannot be delivered.
  void write(const inferry_result& result) const {
    std::printf("%s, frame %lld\n", result.source, static_cast<long long>(result.frame));
    for (const inferry_detection& found : std::span(result.detections, result.detection_count))
      std::printf("  %s %.2f at %.0f,%.0f\n", found.label, found.score, found.x1, found.y1);
    for (const inferry_class& found : std::span(result.classes, result.class_count))
      std::printf("  %s %.2f\n", found.label, found.score);
    if (std::fflush(stdout) != 0) throw std::runtime_error("cannot print the result");
  }
};

INFERRY_PLUGIN("@NAME@", "0.1", plugin::sink<Sink>("@NAME@"))
)text";

struct PluginKind {
  std::string_view name;
  std::string_view source;
  std::string_view use;  ///< A command that tries it.
};

/// The first is the default.
constexpr std::array plugin_kinds{
    PluginKind{"source", source_template, "inferry run -m MODEL -p @LIBRARY@"},
    PluginKind{"task", task_template, "inferry run -m MODEL -p @LIBRARY@ PICTURE"},
    PluginKind{"op", op_template, "inferry check-op @NAME@ -p @LIBRARY@"},
    PluginKind{"sink", sink_template, "inferry run -m MODEL -p @LIBRARY@ PICTURE -o @NAME@"},
};

std::vector<std::string> plugin_kind_names() {
  std::vector<std::string> names;
  for (const PluginKind& kind : plugin_kinds) names.emplace_back(kind.name);
  return names;
}

std::string replaced(std::string text, std::string_view mark, std::string_view value) {
  for (std::size_t at = text.find(mark); at != std::string::npos; at = text.find(mark, at + value.size()))
    text.replace(at, mark.size(), value);
  return text;
}

std::string for_shell(const fs::path& path) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("/._-").find(static_cast<char>(c)) != std::string_view::npos;
  };
  return std::ranges::all_of(path.native(), is_plain) ? path.string()
                                                      : "'" + replaced(path, "'", R"('\'')") + "'";
}

/// Those that build and try the project in `folder`, each on an indented line.
std::string commands_for(const PluginKind& kind, const std::string& name, const fs::path& folder,
                         std::string_view indent) {
  const fs::path build = folder == "." ? "build" : folder / "build";
  const std::string use = replaced(std::string(kind.use), "@NAME@", name);
  return fmt::format("{0}cmake -S {1} -B {2}\n{0}cmake --build {2}\n{0}{3}\n", indent, for_shell(folder),
                     for_shell(build), replaced(use, "@LIBRARY@", for_shell(build / (name + ".so"))));
}

/// Leaves all of the files or none.
void write_project(const fs::path& folder, const std::map<std::string, std::string>& files) {
  std::error_code error;
  if (fs::exists(folder, error) && !(fs::is_directory(folder, error) && fs::is_empty(folder, error))) {
    throw Error(folder.string() + ": it exists already; choose another name, or remove it");
  }
  const bool is_new = fs::create_directories(folder, error);
  for (const auto& [file, text] : files) {
    std::ofstream out(folder / file);
    if (out << text << std::flush) continue;
    const std::string cause = std::generic_category().message(errno);
    for (const auto& begun : files) fs::remove(folder / begun.first, error);
    if (is_new) fs::remove(folder, error);
    throw Error(fmt::format("{}: cannot write it ({}); free some space or choose another folder",
                            (folder / file).string(), cause));
  }
}

const PluginKind& plugin_kind_named(const std::string& name) {
  const auto* kind = std::ranges::find(plugin_kinds, name, &PluginKind::name);
  if (kind != plugin_kinds.end()) return *kind;
  throw UsageError(
      fmt::format("--kind: expected one of {}, not \"{}\"", fmt::join(plugin_kind_names(), ", "), name));
}

int execute_new_plugin(const Arguments& arguments) {
  if (arguments["name"].size() != 1 || arguments["--kind"].size() > 1)
    throw UsageError("give one name, and at most one kind: inferry new-plugin NAME --kind KIND");
  const PluginKind& kind =
      arguments.has("--kind") ? plugin_kind_named(arguments["--kind"][0]) : plugin_kinds[0];
  fs::path folder = arguments["name"][0];
  if (!folder.has_filename()) folder = folder.parent_path();
  const std::string name = folder.filename();
  const auto is_allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-'; };
  if (name.empty() || name[0] == '-' || !std::ranges::all_of(name, is_allowed)) {
    throw UsageError(fmt::format("\"{}\" cannot name a plugin; use letters, digits, _ and -", name));
  }
  const std::string prefix = fs::canonical("/proc/self/exe").parent_path().parent_path();
  const auto filled = [&](std::string_view text) {
    return replaced(replaced(std::string(text), "@NAME@", name), "@PREFIX@", prefix);
  };
  const std::string readme =
      fmt::format("# {}\n\nA plugin for inferry. To build and run it, in this folder:\n\n{}", name,
                  commands_for(kind, name, ".", "    "));
  write_project(
      folder,
      {{"CMakeLists.txt", filled(cmake_lists)}, {"plugin.cpp", filled(kind.source)}, {"README.md", readme}});
  print(fmt::format("Wrote {}. Build and run it:\n{}", for_shell(folder),
                    commands_for(kind, name, folder, "  ")));
  return 0;
}

}  // namespace

const Command new_plugin_command{
    "new-plugin",
    "Write a plugin project that builds and runs",
    R"(Examples:
  inferry new-plugin gate
  inferry new-plugin plugins/hands --kind task)",
    {{"name", "NAME", "The plugin's name, and its new folder"},
     {"--kind", "KIND", "source (default; with a sink that prints), task, op or sink", plugin_kind_names()}},
    // It opens no model, so it takes none of the options for one.
    std::nullopt,
    execute_new_plugin,
};

}  // namespace inferry::cli
