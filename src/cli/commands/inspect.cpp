#include <fmt/format.h>

#include <set>
#include <sstream>
#include <utility>

#include "cli/commands.h"
#include "cli/terminal/json.h"
#include "cli/terminal/runtime_times.h"
#include "inferry/error.h"

namespace inferry::cli {
namespace {

struct Report {
  ModelInfo info;
  std::set<std::string> custom_ops{};
  std::vector<CustomNode> custom_nodes{};
  std::vector<std::string> specialisation{};
  std::vector<RuntimeTime> times{};
  Recipe recipe{};
  std::string problem{};  ///< Why there is no recipe.
};

const char* word_for(OpForm form) { return form == OpForm::kernel ? "kernel" : "lowering"; }

Json as_json(const std::vector<TensorInfo>& tensors) {
  Json list = Json::array();
  for (const TensorInfo& tensor : tensors) {
    Json entry{{"name", tensor.name},
               {"type", to_string(tensor.type)},
               {"shape", tensor.shape},
               {"layout", to_string(tensor.layout)}};
    if (tensor.quantization)
      entry["quantization"] = {{"scale", tensor.quantization->scale},
                               {"zero_point", tensor.quantization->zero_point}};
    list.push_back(std::move(entry));
  }
  return list;
}

Json as_json(const Report& report) {
  const ModelInfo& info = report.info;
  Json layers = Json::array();
  for (const Layer& layer : info.layers) {
    layers.push_back({{"name", layer.name},
                      {"op", layer.op},
                      {"inputs", layer.inputs},
                      {"outputs", layer.outputs},
                      {"custom", layer.custom}});
  }
  Json json{{"model", info.name},
            {"format", info.format},
            {"inputs", as_json(info.inputs)},
            {"outputs", as_json(info.outputs)},
            {"custom_ops", report.custom_ops},
            {"metadata", info.metadata}};
  json["custom_nodes"] = Json::array();
  for (const CustomNode& node : report.custom_nodes) {
    json["custom_nodes"].push_back(
        {{"node", node.node}, {"op", node.op}, {"version", node.version}, {"form", word_for(node.form)}});
  }
  json["specialisation"] = report.specialisation;
  json["runtime_times"] = times_as_json(report.times);
  json["recipe"] = report.problem.empty() ? Json::parse(report.recipe.to_json()) : Json();
  if (!report.problem.empty()) json["problem"] = report.problem;
  json["layers"] = std::move(layers);
  return json;
}

std::string as_text(const std::vector<TensorInfo>& tensors) {
  std::string text;
  for (const TensorInfo& tensor : tensors) {
    text += fmt::format("  {:<24} {}", printable(tensor.name), describe(tensor));
    if (tensor.layout != Layout::any) text += fmt::format(" {}", to_string(tensor.layout));
    if (tensor.quantization)
      text += fmt::format(", scale {}, zero point {}", tensor.quantization->scale,
                          tensor.quantization->zero_point);
    text += "\n";
  }
  return text;
}

std::string as_text(const std::vector<Layer>& layers, bool each) {
  std::string text;
  std::map<std::string, int> counts;
  for (const Layer& layer : layers) {
    ++counts[layer.op];
    if (each)
      text +=
          printable(fmt::format("  {:<20} {} -> {}", layer.op, layer.name, fmt::join(layer.outputs, ", "))) +
          "\n";
  }
  if (each) return text;
  std::vector<std::string> kinds;
  kinds.reserve(counts.size());
  for (const auto& [op, count] : counts) kinds.push_back(fmt::format("{} {}", count, printable(op)));
  return fmt::format("  {}\n", fmt::join(kinds, ", "));
}

/// By the keys of the JSON.
std::string members_for(TaskKind task) {
  constexpr std::pair<ResultField, const char*> members[]{
      {ResultField::detections, "detections: label, class, score and box"},
      {ResultField::angles, "  each with its angle and corners"},
      {ResultField::masks, "  each with its mask"},
      {ResultField::keypoints, "  each with its keypoints"},
      {ResultField::classes, "classes: label, class and score"},
      {ResultField::embedding, "embedding: a vector of unit length"},
      {ResultField::segments, "segments: label, class and mask"},
      {ResultField::map, "map: width, height, min and max; its pixels go to pictures, videos and .npy files"},
      {ResultField::text, "text, and its score"},
      {ResultField::outputs, "outputs: the tensors, by name"},
      {ResultField::custom, "what the plugin's task adds"}};
  std::string text;
  for (const auto& [field, words] : members)
    text += has_field(task, field) ? fmt::format("  {}\n", words) : "";
  return text;
}

std::string as_text(const Report& report, bool each_layer) {
  constexpr std::size_t longest_line = 100;
  const ModelInfo& info = report.info;
  std::string text = fmt::format("{} ({})\n\nInputs\n{}\nOutputs\n{}", printable(info.name), info.format,
                                 as_text(info.inputs), as_text(info.outputs));
  if (!info.layers.empty()) {
    text += fmt::format("\n{} layers{}\n{}", info.layers.size(), each_layer ? "" : " (--layers lists them)",
                        as_text(info.layers, each_layer));
  }
  if (!report.custom_ops.empty()) text += "\nCustom ops\n";
  if (!report.custom_ops.empty() && report.custom_nodes.empty())
    text += "  " + printable(fmt::format("{}", fmt::join(report.custom_ops, ", "))) + "\n";
  for (const CustomNode& node : report.custom_nodes) {
    text += printable(fmt::format("  {:<24} {} version {}, as its {}", node.node, node.op, node.version,
                                  word_for(node.form))) +
            "\n";
  }
  if (!report.problem.empty())
    return text + "\n`inferry run` cannot read it as it is\n  " + printable(report.problem) + "\n";
  text += "\nA result has\n" + members_for(report.recipe.task.value_or(TaskKind::raw));
  text += "\nFor speed\n";
  for (const std::string& step : report.specialisation) text += "  " + printable(step) + "\n";
  if (!report.times.empty()) text += "\n" + times_as_text(report.times);
  text += "\nHow `inferry run` reads it (--recipe prints this in full)\n";
  std::istringstream lines(report.recipe.to_toml());
  for (std::string line; std::getline(lines, line);) {
    const std::size_t cut = line.size() > longest_line ? line.rfind(", ", longest_line) : std::string::npos;
    text += "  " + printable(line.substr(0, cut)) + (cut == std::string::npos ? "\n" : ", ...]\n");
  }
  return text;
}

int execute_inspect(const Arguments& arguments) {
  if (arguments["--model"].size() != 1) throw UsageError("name one model: inferry inspect MODEL");
  if (arguments.has("--json") && arguments.has("--recipe"))
    throw UsageError("--json holds the recipe too; give only one of --json and --recipe");
  const Model model(arguments["--model"][0], arguments.model_options());
  if (arguments.has("--recipe")) {
    print(model.recipe().to_toml());
    return 0;
  }

  Report report{.info = model.info(), .times = model.runtime_times()};
  for (const Layer& layer : report.info.layers) {
    if (layer.custom) report.custom_ops.insert(layer.op);
  }
  try {
    report.custom_nodes = model.custom_nodes();
    report.recipe = model.recipe();
    report.specialisation = model.specialisation();
  } catch (const UsageError&) {
    throw;
  } catch (const Error& error) {
    report.problem = error.what();
  }
  arguments.has("--json") ? print_json(as_json(report)) : print(as_text(report, arguments.has("--layers")));
  return 0;
}

}  // namespace

const Command inspect_command{"inspect",
                              "Show a model's inputs, outputs and layers, and how run would read it",
                              R"(Examples:
  inferry inspect yolov8n.onnx
  inferry inspect yolov8n.onnx --layers
  inferry inspect model.onnx --head yolox --recipe > recipe.toml)",
                              {{"model,-m,--model", "PATH", "A file or hf://OWNER/REPO/FILE"},
                               {"--json", "", "Print everything as JSON"},
                               {"--recipe", "", "Print only how run would read the model, as TOML"},
                               {"--layers", "", "List every layer and its outputs"}},
                              Level::model,
                              execute_inspect};

}  // namespace inferry::cli
