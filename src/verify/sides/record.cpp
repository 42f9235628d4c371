// A saved reference, as JSON. Its answers are the lines that `inferry run` prints.
#include <fcntl.h>
#include <nlohmann/json.hpp>

#include "config/documents/json_or_yaml.h"
#include "config/recipe_keys.h"
#include "core/data/frame.h"
#include "core/error.h"
#include "core/unicode.h"
#include "verify/sides/reference.h"

namespace inferry::verification {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* version_key = "inferry_reference";
constexpr int version = 1;

Detection detection_from(const Json& stored) {
  const std::array<float, 4> box = stored.at("box");
  Detection detection{
      stored.at("label"), stored.at("class"), stored.at("score"), {box[0], box[1], box[2], box[3]}};
  for (const Json& point : stored.value("keypoints", Json::array()))
    detection.keypoints.push_back({point.at(0), point.at(1), point.at(2)});
  if (stored.contains("mask")) {
    const Size size{stored["mask"].at("size").at(1), stored["mask"].at("size").at(0)};
    check_picture_size(size.width, size.height);
    detection.mask = Mask::from_counts(stored["mask"].at("counts").get<std::string>(), size);
    if (!detection.mask) fail("a mask's runs do not fill it");
  }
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
  std::ranges::transform(data, tensor.values<float>().begin(), [](const Json& value) {
    return value.is_null() ? std::numeric_limits<float>::quiet_NaN() : value.get<float>();
  });
  return tensor;
}

Answer answer_from(const Json& stored) {
  Answer answer{.error = stored.value("error", "")};
  Result& result = answer.result;
  result.size = {stored.value("width", 0), stored.value("height", 0)};
  for (const Json& one : stored.value("detections", Json::array()))
    result.detections.push_back(detection_from(one));
  for (const Json& one : stored.value("classes", Json::array()))
    result.classes.push_back({one.at("label"), one.at("class"), one.at("score")});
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
      record.answers[fault.key()][sample.key()] = answer_from(sample.value());
  }
  return record;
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
  Json stored{{version_key, version},
              {"model", record.model},
              {"runtime", record.runtime},
              {"recipe", record.recipe.to_toml()},
              {"max_frames", record.max_frames},
              {"anchors", record.anchors},
              {"overflow", nullptr},
              {"answers", Json::object()}};
  if (record.overflow) {
    const float value = std::min(record.overflow->value, std::numeric_limits<float>::max());
    stored["overflow"] = {{"layer", record.overflow->layer}, {"value", value}};
  }
  for (const auto& [fault, answers] : record.answers) {
    for (const auto& [sample, answer] : answers) stored["answers"][fault][sample] = as_json(answer);
  }
  write_file(file, stored.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n");
}

}  // namespace inferry::verification
