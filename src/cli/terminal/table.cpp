#include "cli/terminal/table.h"

#include <fmt/format.h>

#include <algorithm>
#include <numbers>
#include <span>

#include "cli/terminal/console.h"
#include "inferry/task.h"

namespace inferry::cli {
namespace {

template <class Scored>
std::size_t label_width(const std::vector<Scored>& rows) {
  std::size_t width = 12;
  for (const Scored& row : rows) width = std::max(width, row.label.size());
  return width;
}

double percent_of_picture(const Mask& mask) {
  return 100.0 * static_cast<double>(mask.area()) / mask.size.width / mask.size.height;
}

std::string summary_of(const PixelMap& map) {
  return fmt::format("{}x{} from {:.4g} to {:.4g}", map.size().width, map.size().height, map.min, map.max);
}

/// Every line that was read in the object, or in what was found within it.
std::string texts_in(const Detection& found) {
  std::string texts;
  for (const Detection::Crop& crop : found.then) {
    if (crop.text) texts += fmt::format("  \"{}\" {:.2f}", *crop.text, crop.score);
    for (const Detection& inner : crop.detections) texts += texts_in(inner);
  }
  return texts;
}

/// Its track, and the best of what each model of a cascade saw in it.
std::string remarks_on(const Detection& found) {
  std::string remarks = found.track ? fmt::format("  #{}", *found.track) : "";
  const auto add_best = [&](const auto& scored) {
    if (!scored.empty()) remarks += fmt::format("  {} {:.2f}", scored[0].label, scored[0].score);
  };
  for (const auto& crop : found.then) {
    add_best(crop.classes);
    add_best(crop.detections);
    if (crop.classes.empty() && !crop.embedding.empty())
      remarks += fmt::format("  embedding of {}", crop.embedding.size());
    if (!crop.segments.empty()) remarks += "  mostly " + crop.segments[0].label;
    if (crop.map) remarks += "  map " + summary_of(*crop.map);
  }
  return remarks + texts_in(found);
}

std::string rows_for(const std::vector<Detection>& detections) {
  if (detections.empty()) return "  nothing found\n";
  const std::size_t width = label_width(detections);
  std::string rows = fmt::format("  {:<{}}  score     x1     y1     x2     y2{}\n", "label", width,
                                 detections[0].angle ? "  degrees" : "");
  for (const Detection& found : detections) {
    const Box& box = found.box;
    const std::string angle =
        found.angle ? fmt::format("{:9.1f}", *found.angle * 180 / std::numbers::pi) : "";
    rows +=
        fmt::format("  {:<{}}  {:5.2f} {:6.0f} {:6.0f} {:6.0f} {:6.0f}{}{}\n", printable(found.label), width,
                    found.score, box.x1, box.y1, box.x2, box.y2, angle, printable(remarks_on(found)));
  }
  return rows;
}

std::string rows_for(const std::vector<Classification>& classes) {
  const std::size_t width = label_width(classes);
  std::string rows = fmt::format("  {:<{}}  score  class\n", "label", width);
  for (const auto& [label, class_id, score] : classes)
    rows += fmt::format("  {:<{}}  {:5.3f} {:6}\n", printable(label), width, score, class_id);
  return rows;
}

std::string rows_for(const std::vector<Segment>& segments) {
  if (segments.empty()) return "  nothing found\n";
  const std::size_t width = label_width(segments);
  std::string rows = fmt::format("  {:<{}}  pixels  class\n", "label", width);
  for (const auto& [label, class_id, mask] : segments)
    rows +=
        fmt::format("  {:<{}}  {:5.1f}% {:6}\n", printable(label), width, percent_of_picture(mask), class_id);
  return rows;
}

std::string first_of(std::span<const float> values, int digits) {
  constexpr std::size_t shown = 8;
  std::string text;
  for (const float value : values.first(std::min(values.size(), shown)))
    text += fmt::format(" {:.{}g}", value, digits);
  return values.size() > shown ? text + " ... (-o - prints them all)" : text;
}

std::string rows_for(const std::vector<Tensor>& outputs) {
  std::string rows;
  for (const Tensor& output : outputs)
    rows += fmt::format("  {}  {} {}\n", printable(output.name), describe(output),
                        first_of(output.to_floats(), 7));
  return rows;
}

}  // namespace

std::string as_table(const Result& result) {
  std::string table = printable(result.source);
  if (result.frame > 0) table += fmt::format("  frame {}  {:.2f} s", result.frame, result.time);
  if (result.size.width > 0) table += fmt::format("  {}x{}", result.size.width, result.size.height);
  if (!result.model.empty()) table += "  " + printable(result.model);
  table += fmt::format("  {}{}{}\n", result.runtime, result.state_reset ? "  state reset" : "",
                       result.still ? "  still" : "");
  const std::string score =
      has_field(result.task, ResultField::text) ? fmt::format("  {:.2f}", result.score) : "";
  if (result.text) table += fmt::format("  \"{}\"{}\n", printable(*result.text), score);
  if (!result.custom.empty()) table += fmt::format("  {}\n", printable(result.custom));
  if (has_field(result.task, ResultField::detections)) table += rows_for(result.detections);
  if (!result.embedding.empty())
    table += fmt::format("  embedding of {} {}\n", result.embedding.size(), first_of(result.embedding, 3));
  if (has_field(result.task, ResultField::classes) || (!result.embedding.empty() && !result.classes.empty()))
    table += rows_for(result.classes);
  if (has_field(result.task, ResultField::segments)) table += rows_for(result.segments);
  if (result.map)
    table += fmt::format("  map {} (-o FILE.png or FILE.npy saves it)\n", summary_of(*result.map));
  if (has_field(result.task, ResultField::outputs)) table += rows_for(result.outputs);
  return table;
}

}  // namespace inferry::cli
