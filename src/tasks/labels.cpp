#include "tasks/labels.h"

#include <nlohmann/json.hpp>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <map>

#include "core/error.h"
#include "core/text.h"

namespace inferry::tasks {
namespace {

constexpr int most_classes = 1'000'000;

Labels from_numbered(const std::map<int, std::string>& names) {
  if (names.empty()) return {};
  if (names.begin()->first < 0 || names.rbegin()->first >= most_classes) {
    fail("class numbers must be from 0 to {}; renumber them", most_classes - 1);
  }
  Labels labels(names.rbegin()->first + 1);
  for (const auto& [number, name] : names) labels[number] = name;
  return labels;
}

/// Keras gives each class as ["n01440764", "tench"].
std::string name_in(const YAML::Node& node) {
  return node.IsSequence() && node.size() > 0 ? node[node.size() - 1].as<std::string>()
                                              : node.as<std::string>();
}

Labels from_node(const YAML::Node& node) {
  Labels labels;
  if (node.IsSequence()) {
    for (const auto& item : node) labels.push_back(name_in(item));
  }
  if (!node.IsMap()) return labels;
  for (const char* key : {"names", "id2label", "labels"}) {
    if (node[key]) return from_node(node[key]);
  }
  std::map<int, std::string> names;
  for (const auto& entry : node) {
    const auto key = entry.first.as<std::string>();
    const auto number = parse_number<int>(key);
    const auto value = entry.second.IsScalar() ? parse_number<int>(entry.second.Scalar()) : std::nullopt;
    if (!number && !value) return {};
    names[number ? *number : *value] =
        number ? name_in(entry.second) : key;  // PyTorch's class_to_idx is reversed.
  }
  return from_numbered(names);
}

std::string unquoted(std::string_view name) {
  const bool is_quoted =
      name.size() >= 2 && name.front() == name.back() && (name.front() == '"' || name.front() == '\'');
  return std::string(is_quoted ? name.substr(1, name.size() - 2) : name);
}

/// Empty unless every line reads "3 name" or "3: name", with rising numbers from 0.
Labels from_numbered_lines(const Labels& lines) {
  std::map<int, std::string> names;
  for (const std::string& line : lines) {
    const std::size_t end = std::min(line.find_first_of(":,; \t"), line.size());
    const int number = parse_number<int>(line.substr(0, end)).value_or(-1);
    const bool follows = names.empty() ? number == 0 : number > names.rbegin()->first;
    if (!follows || end + 1 >= line.size()) return {};
    names[number] = unquoted(trim(std::string_view(line).substr(end + 1)));
  }
  return from_numbered(names);
}

bool starts_with_synset(const std::string& line) {
  return line.size() > 10 && line[0] == 'n' && line[9] == ' ' && parse_number<int>(line.substr(1, 8));
}

Labels from_lines(const std::string& text) {
  Labels lines = split(text, "\n");
  std::erase_if(lines, [](const std::string& line) { return line.starts_with("# "); });
  if (lines.size() == 1) lines = split(lines[0], ",");
  if (lines.size() > 2 &&
      lines[0].find_first_of(",;\t") != std::string::npos) {  // It may be a table's heading.
    if (Labels rows = from_numbered_lines({lines.begin() + 1, lines.end()}); !rows.empty()) return rows;
  }
  if (Labels numbered = from_numbered_lines(lines); !numbered.empty()) return numbered;
  if (std::ranges::all_of(lines, starts_with_synset)) {
    for (std::string& line : lines) line.erase(0, 10);
  }
  return lines;
}

}  // namespace

Labels parse_labels(const std::string& document) {
  // JSON is nearly YAML, but for tabs and escaped surrogate pairs, which a round trip removes.
  const auto json = nlohmann::json::parse(document, nullptr, false);
  try {
    return from_node(YAML::Load(json.is_discarded() ? document : json.dump()));
  } catch (const YAML::Exception& error) {
    fail("line {} is not valid JSON or YAML ({}); mend it, or give one name a line", error.mark.line + 1,
         error.msg);
  }
}

Labels read_labels(const fs::path& file) {
  return about(file.string(), [&] {
    const std::string text = read_text(file);
    const std::string extension = extension_of(file);
    const bool is_structured = extension == ".json" || extension == ".yaml" || extension == ".yml" ||
                               trim(text).starts_with('{') || trim(text).starts_with("[\"") ||
                               trim(text).starts_with("['");
    Labels labels = is_structured ? parse_labels(text) : from_lines(text);
    if (labels.empty()) fail("it holds no class names; give one a line, or a list under \"names\"");
    return labels;
  });
}

Labels coco_labels(std::size_t classes) {
  // By category number; "-" marks those that the dataset never used.
  Labels labels = split(
      "-,person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,-,stop sign,"
      "parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,-,backpack,umbrella,-,-,"
      "handbag,tie,suitcase,frisbee,skis,snowboard,sports ball,kite,baseball bat,baseball glove,skateboard,"
      "surfboard,tennis racket,bottle,-,wine glass,cup,fork,knife,spoon,bowl,banana,apple,sandwich,orange,"
      "broccoli,carrot,hot dog,pizza,donut,cake,chair,couch,potted plant,bed,-,dining table,-,-,toilet,-,tv,"
      "laptop,mouse,remote,keyboard,cell phone,microwave,oven,toaster,sink,refrigerator,-,book,clock,vase,"
      "scissors,teddy bear,hair drier,toothbrush",
      ",");
  if (classes != labels.size()) std::erase(labels, "-");
  std::ranges::replace(labels, "-", "");
  return classes == labels.size() ? labels : Labels{};
}

std::string label_of(const Labels& labels, int class_id) {
  const bool named = class_id >= 0 && class_id < std::ssize(labels) && !labels[class_id].empty();
  return named ? labels[class_id] : std::to_string(class_id);
}

}  // namespace inferry::tasks
