#include <fmt/compile.h>
#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "core/data/tensor.h"
#include "core/text.h"
#include "inferry/task.h"

namespace inferry {
namespace {

/// Results are written on the hot path, so their JSON is appended by hand.
class JsonWriter {
 public:
  JsonWriter& raw(std::string_view text) {
    json_ += text;
    return *this;
  }

  JsonWriter& text(std::string_view text) {
    append_quoted(json_, text);
    return *this;
  }

  /// With every digit that the type holds. JSON has no NaN or infinity: they become null.
  template <class Number>
  JsonWriter& number(Number value) {
    if constexpr (std::is_floating_point_v<Number>) {
      if (!std::isfinite(value)) return raw("null");
    }
    const std::size_t start = json_.size();
    fmt::format_to(std::back_inserter(json_), FMT_COMPILE("{}"), value);
    const bool looks_whole = json_.find_first_of(".e", start) == std::string::npos;
    return raw(std::is_floating_point_v<Number> && looks_whole ? ".0" : "");
  }

  JsonWriter& rounded(double value, double steps) { return number(std::round(value * steps) / steps); }

  template <class Items, class Write>
  JsonWriter& each(const Items& items, Write write) {
    bool first = true;
    for (const auto& item : items) {
      raw(std::exchange(first, false) ? "" : ", ");
      write(item);
    }
    return *this;
  }

  template <class Items, class Write>
  JsonWriter& list(const Items& items, Write write) {
    return raw("[").each(items, write).raw("]");
  }

  template <class Numbers>
  JsonWriter& numbers(const Numbers& values) {
    return list(values, [&](auto value) { number(value); });
  }

  std::string take() { return std::move(json_); }

 private:
  std::string json_;
};

template <class Scored>
JsonWriter& open_scored(JsonWriter& json, const Scored& item) {
  json.raw(R"({"label": )").text(item.label).raw(R"(, "class": )").number(item.class_id);
  return json.raw(R"(, "score": )").rounded(item.score, 1e6);
}

void write(JsonWriter& json, const Tensor& tensor) {
  json.text(tensor.name).raw(R"(: {"shape": )").numbers(tensor.shape).raw(R"(, "data": )");
  const Tensor dense = is_dense(tensor) ? tensor : tensor.clone();
  with_type(tensor.type, [&](auto zero) {
    using T = std::conditional_t<std::is_same_v<decltype(zero), Float16>, std::uint16_t, decltype(zero)>;
    const std::span values(static_cast<const T*>(dense.data), dense.element_count());
    if (tensor.type == DataType::boolean) {
      json.list(values, [&](T value) { json.raw(value != 0 ? "true" : "false"); });
    } else if (tensor.type == DataType::float16 || tensor.quantization) {
      json.numbers(tensor.to_floats());
    } else {
      json.numbers(values);
    }
  });
  json.raw("}");
}

void write(JsonWriter& json, const Classification& item) { open_scored(json, item).raw("}"); }
void write(JsonWriter& json, const Detection& detection);

void write_mask(JsonWriter& json, const Mask& mask) {
  json.raw(R"(, "mask": {"size": )").numbers(std::array{mask.size.height, mask.size.width});
  json.raw(R"(, "counts": )").text(mask.counts()).raw("}");
}

void write(JsonWriter& json, const Segment& segment) {
  json.raw(R"({"label": )").text(segment.label).raw(R"(, "class": )").number(segment.class_id);
  write_mask(json, segment.mask);
  json.raw("}");
}

void write(JsonWriter& json, const std::array<float, 2>& corner) {
  json.list(corner, [&](float value) { json.rounded(value, 100); });
}

void write(JsonWriter& json, const PixelMap& map) {
  json.raw(R"({"width": )").number(map.size().width).raw(R"(, "height": )").number(map.size().height);
  json.raw(R"(, "min": )").number(map.min).raw(R"(, "max": )").number(map.max);
  if (!map.corners.empty())
    json.raw(R"(, "corners": )").list(map.corners, [&](const auto& corner) { write(json, corner); });
  json.raw("}");
}

/// For a result, or for a crop of a cascade. A field that the task has is written even if it is empty.
template <class Findings>
void write_findings(JsonWriter& json, const Findings& found) {
  const auto write_item = [&](const auto& item) { write(json, item); };
  const auto has = [&](ResultField field) { return has_field(found.task, field); };
  if (found.text) json.raw(R"(, "text": )").text(*found.text);
  if (!found.custom.empty()) json.raw(R"(, "result": )").raw(found.custom);
  if (has(ResultField::detections)) json.raw(R"(, "detections": )").list(found.detections, write_item);
  if (has(ResultField::classes) || (has(ResultField::embedding) && !found.classes.empty()))
    json.raw(R"(, "classes": )").list(found.classes, write_item);
  if (has(ResultField::embedding)) json.raw(R"(, "embedding": )").numbers(found.embedding);
  if (has(ResultField::segments)) json.raw(R"(, "segments": )").list(found.segments, write_item);
  if (found.map) write(json.raw(R"(, "map": )"), *found.map);
  if (has(ResultField::text)) json.raw(R"(, "score": )").rounded(found.score, 1e6);
  if (has(ResultField::outputs)) json.raw(R"(, "outputs": {)").each(found.outputs, write_item).raw("}");
}

void write(JsonWriter& json, const Keypoint& point) {
  json.raw("[").rounded(point.x, 100).raw(", ").rounded(point.y, 100);
  json.raw(", ").rounded(point.score, 1e4).raw("]");
}

void write(JsonWriter& json, const Detection::Crop& crop) {
  json.raw(R"({"model": )").text(crop.model).raw(R"(, "runtime": )").text(crop.runtime);
  write_findings(json, crop);
  json.raw("}");
}

void write(JsonWriter& json, const Detection& detection) {
  const auto write_item = [&](const auto& item) { write(json, item); };
  const Box& box = detection.box;
  open_scored(json, detection).raw(R"(, "box": )");
  json.list(std::array{box.x1, box.y1, box.x2, box.y2}, [&](float value) { json.rounded(value, 100); });
  if (detection.angle) json.raw(R"(, "angle": )").rounded(*detection.angle, 1e5);
  if (!detection.corners.empty()) json.raw(R"(, "corners": )").list(detection.corners, write_item);
  if (detection.track) json.raw(R"(, "track": )").number(*detection.track);
  if (!detection.keypoints.empty()) json.raw(R"(, "keypoints": )").list(detection.keypoints, write_item);
  if (detection.mask) write_mask(json, *detection.mask);
  if (!detection.then.empty()) json.raw(R"(, "then": )").list(detection.then, write_item);
  json.raw("}");
}

}  // namespace

std::string Result::to_json() const {
  JsonWriter json;
  json.raw(R"({"source": )").text(source).raw(R"(, "frame": )").number(frame);
  json.raw(R"(, "time": )").rounded(time, 1e6);
  if (clock) json.raw(R"(, "clock": )").rounded(*clock, 1e3);
  if (size.width > 0)
    json.raw(R"(, "width": )").number(size.width).raw(R"(, "height": )").number(size.height);
  json.raw(R"(, "runtime": )").text(runtime);
  if (!model.empty()) json.raw(R"(, "model": )").text(model);
  if (still) json.raw(R"(, "still": true)");
  if (state_reset) json.raw(R"(, "state_reset": true)");
  write_findings(json, *this);
  return json.raw("}").take();
}

}  // namespace inferry
