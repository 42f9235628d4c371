// A saved reference, as JSON. Its answers are the lines that `inferry run` prints, with the grid of a map.
#include <fcntl.h>
#include <nlohmann/json.hpp>

#include <cmath>

#include "config/documents/json_or_yaml.h"
#include "config/recipe_keys.h"
#include "core/comparison/pixels.h"
#include "core/data/frame.h"
#include "core/error.h"
#include "core/unicode.h"
#include "verify/sides/reference.h"

namespace inferry::verification {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* version_key = "inferry_reference";
constexpr int version = 1;

/// A grid is stored in so many steps from its map's `min` to its `max`.
constexpr double grid_steps = 9999;

float number_from(const Json& stored) {
  return stored.is_null() ? std::numeric_limits<float>::quiet_NaN() : stored.get<float>();
}

Mask mask_from(const Json& stored) {
  const Size size{stored.at("size").at(1), stored.at("size").at(0)};
  check_picture_size(size.width, size.height);
  std::optional<Mask> mask = Mask::from_counts(stored.at("counts").get<std::string>(), size);
  if (!mask) fail("a mask's runs do not fill it");
  return std::move(*mask);
}

PixelMap grid_from(const Json& stored) {
  const Json& steps = stored.at("grid");
  Shape shape{grid_side, grid_side};
  if (steps.size() == std::size_t{3} * grid_side * grid_side) shape.push_back(3);
  PixelMap grid{Tensor::allocate({.shape = shape}), number_from(stored.at("min")),
                number_from(stored.at("max"))};
  grid.corners = stored.value("corners", grid.corners);
  if (steps.size() != grid.values.element_count()) fail("a map's grid is not whole");
  std::ranges::transform(steps, grid.values.values<float>().begin(), [&](const Json& step) {
    return static_cast<float>(std::lerp(double{grid.min}, double{grid.max}, number_from(step) / grid_steps));
  });
  return grid;
}

Json steps_of(const PixelMap& grid) {
  const double range = double{grid.max} - grid.min;
  Json steps = Json::array();
  for (const double value : grid.values.values<float>()) {
    const double step = range > 0 ? (value - grid.min) / range * grid_steps : 0;
    steps.push_back(std::isfinite(value + step) ? Json(std::lround(step)) : Json());
  }
  return steps;
}

Detection detection_from(const Json& stored) {
  const std::array<float, 4> box = stored.at("box");
  Detection detection{
      stored.at("label"), stored.at("class"), stored.at("score"), {box[0], box[1], box[2], box[3]}};
  for (const Json& point : stored.value("keypoints", Json::array()))
    detection.keypoints.push_back({point.at(0), point.at(1), point.at(2)});
  if (stored.contains("mask")) detection.mask = mask_from(stored["mask"]);
  if (stored.contains("angle")) detection.angle = number_from(stored["angle"]);
  for (const Json& corner : stored.value("corners", Json::array()))
    detection.corners.push_back({corner.at(0), corner.at(1)});
  if (!detection.corners.empty() && detection.corners.size() != 4) fail("a box has not four corners");
  return detection;
}

Tensor tensor_from(const std::string& name, const Json& stored) {
  const Shape shape = stored.at("shape");
  const Json& data = stored.at("data");
  double count = 1;
  for (const std::int64_t axis : shape) count *= static_cast<double>(axis);
  if (!is_static(shape) || count != static_cast<double>(data.size()))
    fail("\"{}\" has other data than its shape says", name);
  Tensor tensor = Tensor::allocate({.name = name, .shape = shape});
  std::ranges::transform(data, tensor.values<float>().begin(), number_from);
  return tensor;
}

Answer answer_from(const Json& stored, TaskKind task) {
  Answer answer{.error = stored.value("error", "")};
  Result& result = answer.result;
  result.task = task;
  result.size = {stored.value("width", 0), stored.value("height", 0)};
  for (const Json& one : stored.value("detections", Json::array()))
    result.detections.push_back(detection_from(one));
  for (const Json& one : stored.value("classes", Json::array()))
    result.classes.push_back({one.at("label"), one.at("class"), one.at("score")});
  for (const Json& value : stored.value("embedding", Json::array()))
    result.embedding.push_back(number_from(value));
  for (const Json& one : stored.value("segments", Json::array()))
    result.segments.push_back({one.at("label"), one.at("class"), mask_from(one.at("mask"))});
  if (stored.contains("map")) result.map = grid_from(stored["map"]);
  if (stored.contains("text")) result.text = stored["text"].get<std::string>();
  result.score = stored.value("score", 0.0F);
  const Json outputs = stored.value("outputs", Json::object());
  for (const auto& output : outputs.items())
    result.outputs.push_back(tensor_from(output.key(), output.value()));
  return answer;
}

Json as_json(const Answer& answer) {
  if (!answer.error.empty()) return {{"error", answer.error}};
  Json stored = Json::parse(answer.result.to_json());
  if (!answer.result.outputs.empty() && !stored.contains("outputs"))  // They stand for what a plugin wrote.
    stored["outputs"] = Json::parse(Result{.outputs = answer.result.outputs}.to_json())["outputs"];
  if (answer.result.map) stored["map"]["grid"] = steps_of(*answer.result.map);
  for (const char* key : {"source", "frame", "time", "runtime"}) stored.erase(key);
  return stored;
}

Record record_from(const Json& stored, const fs::path& file) {
  Record record{stored.at("model"), stored.at("runtime"),
                recipe_from(Setting::parse(stored.at("recipe"), file)), stored.at("max_frames")};
  if (!record.recipe.task || record.max_frames < 1) fail("its recipe has no task, or max_frames is below 1");
  record.anchors = stored.at("anchors").get<std::vector<float>>();
  if (const Json& overflow = stored.at("overflow"); !overflow.is_null())
    record.overflow = Overflow{overflow.at("layer"), overflow.at("value")};
  for (const auto& fault : stored.at("answers").items()) {
    for (const auto& sample : fault.value().items())
      record.answers[fault.key()][sample.key()] = answer_from(sample.value(), *record.recipe.task);
  }
  if (!stored.contains("then")) return record;
  for (const Json& next : stored["then"]) record.then.push_back(record_from(next, file));
  return record;
}

Json as_json(const Record& record) {
  Json stored{
      {"model", record.model},           {"runtime", record.runtime}, {"recipe", record.recipe.to_toml()},
      {"max_frames", record.max_frames}, {"anchors", record.anchors}, {"overflow", nullptr},
      {"answers", Json::object()}};
  if (record.overflow) {
    const float value = std::min(record.overflow->value, std::numeric_limits<float>::max());
    stored["overflow"] = {{"layer", record.overflow->layer}, {"value", value}};
  }
  for (const auto& [fault, answers] : record.answers) {
    for (const auto& [sample, answer] : answers) stored["answers"][fault][sample] = as_json(answer);
  }
  for (const Record& next : record.then) stored["then"].push_back(as_json(next));
  return stored;
}

std::string head_of(const fs::path& file) { return decode_text(File(file, O_RDONLY).read(256)).text; }

}  // namespace

bool is_record(const fs::path& file) { return is_file(file) && trim(head_of(file)).starts_with('{'); }

bool may_hold_record(const fs::path& file) {
  return !is_file(file) || fs::is_empty(file) || head_of(file).find(version_key) != std::string::npos;
}

Record read_record(const fs::path& file) {
  const std::string text = read_text(file);
  const Json stored = is_too_deep(text) ? Json() : Json::parse(text, nullptr, false);
  if (!stored.is_object() || !stored.contains(version_key))
    fail("{}: it is no whole reference from `inferry verify --save`; copy or save it again", file.string());
  if (stored[version_key] != version)
    fail("{}: another release of inferry saved it, as version {}; save it again with this one", file.string(),
         stored[version_key].dump());
  try {
    return record_from(stored, file);
  } catch (const std::exception& error) {
    fail("{}: it is damaged; save it again ({})", file.string(), error.what());
  }
}

void write_record(const fs::path& file, const Record& record) {
  Json stored{{version_key, version}};
  stored.update(as_json(record));
  write_file(file, stored.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n");
}

}  // namespace inferry::verification
