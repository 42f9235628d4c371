#include "families/yolo/probe_clues.h"

#include <fmt/format.h>

#include "config/labels.h"
#include "families/yolo/probed.h"

namespace inferry::families::yolo {
namespace {

using kernels::Matrix;

/// The greatest value of a column of whole numbers; empty for any other column.
std::optional<float> greatest_whole(const Matrix& column) {
  float greatest = 0;
  for (std::int64_t cell = 0; cell < column.cells; ++cell) {
    const float value = column.at(cell, 0);
    if (!(value >= 0 && value == std::round(value))) return std::nullopt;
    greatest = std::max(greatest, value);
  }
  return greatest;
}

}  // namespace

Probed::Probed(const ModelFacts& facts, const Recipe& stated, const Guess& guess, YoloLevels arranged)
    : stated_(stated),
      guess_(guess),
      form_(guess.form),
      size_(facts.size),
      arranged_(std::move(arranged)),
      logits_(has_logits(arranged_, stated.activation)),
      coding_(box_coding(arranged_, form_, !stated.anchors.empty(), size_)) {
  for (const Level& level : arranged_.levels) {
    share_of(level.scores, [&](std::int64_t cell) {
      samples_.push_back({.level = level.anchor, .cell = cell});
      return true;
    });
    // YOLOv6's objectness is always 1.
    const Matrix& gates = form_.head == Head::yolov5 && form_.anchors == 1 ? level.scores : level.gates();
    const auto peaks = kernels::find_peaks(gates, logits_ ? -std::log(1 / object_score - 1) : object_score);
    for (std::size_t i = 0; i < peaks.size(); i += peaks.size() / 97 + 1)
      objects_.push_back({.level = level.anchor, .cell = peaks[i].cell});
  }
}

ProbeClues Probed::clues() const {
  const bool peaked = form_.box_channels > 4 && has_distributions();
  return {.scores_doubt = scores_doubt(),
          .boxes_doubt = peaked ? "" : boxes_doubt(),
          .parts = !guess_.used.is_guessed   ? PartsClue::none
                   : guess_.used.parts.angle ? angles()
                                             : keypoints(),
          .lists_classes = lists_classes(),
          .has_distributions = peaked,
          .has_objectness = has_objectness(),
          .is_idle = objects_.empty() && !coding_.follows_cells && !peaked,
          .logits = logits_,
          .coding = coding_};
}

bool Probed::are_probabilities() const {
  const auto none_is_over = [](const Level& level) {
    return std::ranges::none_of(kernels::find_peaks(level.scores, 1.1F),
                                [](const kernels::Peak& peak) { return peak.value > 1.1F; });
  };
  return std::ranges::all_of(arranged_.levels, none_is_over) &&
         always([](const Level& level, std::int64_t cell) {
           return is_between(level.scores, cell, -0.02F, 1.1F) &&
                  is_between(level.objectness, cell, -0.02F, 1.1F);
         });
}

/// Whether that channel of a level is the sum of its scores, which may be clipped at 1.
bool Probed::is_sum(Matrix Level::*single) const {
  return mostly([&](const Level& level, std::int64_t cell) {
    float total = 0;
    for (std::int64_t channel = 0; channel < level.scores.channels; ++channel)
      total += probability(level.scores.at(cell, channel));
    const float value = (level.*single).at(cell, 0);
    return !(value < best(level.scores, cell) - 0.05F || value > total + 0.05F);
  });
}

std::string Probed::scores_doubt() const {
  const char* hint =
      form_.parts == 0 && arranged_.flat ? "; if its cells have keypoints, give --keypoints" : "";
  if (!logits_ && !are_probabilities()) return fmt::format("its scores are not from 0 to 1{}", hint);
  const bool has_objectness = arranged_.levels[0].objectness.channels > 0;
  const bool is_yolov6 = form_.head == Head::yolov5 && form_.anchors == 1;
  const float idle = share(samples_, [&](const Level& level, std::int64_t cell) {
    return !(best(level.gates(), cell) * (is_yolov6 ? best(level.scores, cell) : 1) > object_score);
  });
  if (idle < 0.66F) return fmt::format("it finds an object in most cells of a grey picture{}", hint);
  const float single = share(objects_, [&](const Level& level, std::int64_t cell) {
    std::int64_t likely = 0;
    for (std::int64_t channel = 0; channel < level.scores.channels; ++channel)
      likely += probability(level.scores.at(cell, channel)) > object_score ? 1 : 0;
    return has_objectness || likely <= std::max<std::int64_t>(5, level.scores.channels / 4);
  });
  if (single < 0.5F) return fmt::format("its objects are of many classes at once{}", hint);
  if (!has_objectness && top_class() == 1.0F)
    return "its last column holds only 0 and 1, as class numbers may";
  if (arranged_.levels[0].sums.channels > 0 && !is_sum(&Level::sums))
    return "its output of one channel is not the sum of its scores";
  return {};
}

bool Probed::has_distributions() const {
  // They are nearly flat for a grey picture, but beside probabilities they must not pass for more of those.
  const float least = logits_ ? 0.1F : 0.5F;
  return typically([&](const Level& level, std::int64_t cell) {
    const std::int64_t bins = form_.box_channels / 4;
    bool peaked = true;
    for (std::int64_t side = 0; side < 4; ++side) {
      const Matrix logits = level.boxes.channel_range(side * bins, bins);
      peaked &= !(kernels::peak_of(logits, cell).value - mean_of(logits, cell) <= least);
    }
    return peaked;
  });
}

/// Whether they have a centre within their cell, and the logarithm of a side of several cells. As fractions,
/// such a box would be larger than the picture, and as distances lopsided.
bool Probed::objects_have_offsets() const {
  return !objects_.empty() && typically([](const Level& level, std::int64_t cell) {
    const Box box = box_in(level.boxes, cell, true);
    return std::min(box.x1, box.y1) >= 0 && std::max(box.x1, box.y1) < 1 && std::max(box.x2, box.y2) > 1;
  });
}

/// Without an objectness, each object would be of the first class and of another.
bool Probed::has_objectness() const {
  if (form_.head != Head::yolox || coding_.unit != BoxCoding::on_grid || objects_.empty() ||
      arranged_.has_boxes_apart || (arranged_.flat && !objects_have_offsets()))
    return false;
  return typically(
      [&](const Level& level, std::int64_t cell) { return best(level.scores, cell) > object_score; });
}

Box Probed::decoded_box(const Level& level, std::int64_t cell) const {
  const Box box = box_in(level.boxes, cell, coding_.corners);
  return coding_.unit == BoxCoding::fractions ? scaled(box, size_) : box;
}

bool Probed::boxes_are_between(float least, float most) const {
  return mostly(
      [&](const Level& level, std::int64_t cell) { return is_between(level.boxes, cell, least, most); });
}

bool Probed::boxes_lie_in_picture() const {
  const auto is_within = [](float low, float high, int side) {
    const float centre = (low + high) / 2 / static_cast<float>(side);
    return !(high < low - 0.02F * static_cast<float>(side) || centre < -0.25F || centre > 1.25F);
  };
  return mostly([&](const Level& level, std::int64_t cell) {
    const Box box = decoded_box(level, cell);
    return is_within(box.x1, box.x2, size_.width) && is_within(box.y1, box.y2, size_.height);
  });
}

std::string Probed::boxes_doubt() const {
  if (coding_.unit != BoxCoding::on_grid)
    return boxes_lie_in_picture() ? "" : "its boxes lie outside the picture";
  const bool is_blank = objects_.empty() && always([](const Level& level, std::int64_t cell) {
                          return is_between(level.boxes, cell, 0, 0);
                        });
  if (is_blank && !arranged_.flat) return "its boxes are all 0";
  if (form_.box_channels > 4) {
    const bool is_usual = form_.box_channels == 64 || form_.box_channels == 68;
    return is_usual && arranged_.has_boxes_apart && guess_.classes() != 4 ? ""
                                                                          : "its boxes are no distributions";
  }
  if (guess_.has_anchors())
    return (logits_ ? boxes_are_between(-30, 30) : boxes_are_between(-0.02F, 1.1F))
               ? ""
               : "its boxes are no offsets";
  const bool are_distances =
      boxes_are_between(-0.1F, static_cast<float>(std::max(size_.width, size_.height)) / 4);
  if (form_.head == Head::yolox && !boxes_are_between(-4, 8)) return "its boxes are no offsets";
  if (form_.head == Head::yolov8 && !are_distances) return "its boxes are no distances";
  if (form_.head == Head::yolox && arranged_.has_boxes_apart && are_distances && is_sum(&Level::objectness) &&
      !objects_have_offsets())
    return "its objectness is only the sum of its scores";
  // Any detector with one output a grid has the channels for these heads, whose boxes have no activation.
  const bool is_known = guess_.classes() == 80 || labels_fit(stated_.labels, guess_.classes());
  const bool is_activated =
      always([](const Level& level, std::int64_t cell) { return is_between(level.boxes, cell, 0, 1); });
  return is_activated && !is_known && !arranged_.flat && !arranged_.has_boxes_apart
             ? "its boxes are all from 0 to 1"
             : "";
}

/// The greatest of the column that may hold class numbers; empty if none does.
std::optional<float> Probed::top_class() const {
  if (!guess_.has_two_columns()) return std::nullopt;
  std::vector<Matrix> columns;
  std::int64_t cells = 0;
  for (const Level& level : arranged_.levels) cells += level.scores.cells;
  const Level& first = arranged_.levels[0];
  for (const Matrix& part : {first.objectness, first.scores, first.sums, first.parts}) {
    for (std::int64_t i = 0; i < part.channels; ++i)
      columns.push_back(part.channel_range(i, 1).cell_range(0, cells));
  }
  const std::optional<float> last = greatest_whole(columns[1]);
  return !last && arranged_.has_boxes_apart ? greatest_whole(columns[0]) : last;
}

/// The classes of a grey picture may be all 0 or 1, as scores may be. The form of the boxes then tells.
bool Probed::lists_classes() const {
  const std::optional<float> top = top_class();
  return top && (*top > 1 || (!stated_.head && (arranged_.has_boxes_apart || coding_.corners)));
}

ProbeClues probe_clues(const ModelFacts& facts, const Recipe& stated, const Guess& guess) {
  const std::vector<Tensor> outputs = picked(facts.probe(), guess.used.order);
  std::optional<YoloLevels> arranged = arrange(guess.form, outputs, facts.size);
  if (!arranged) return {.scores_doubt = "its outputs do not have the shapes that it declares"};
  ProbeClues clues = Probed(facts, stated, guess, std::move(*arranged)).clues();
  if (facts.comes_from(facts.outputs[guess.used.order[0]], "Softmax"))
    clues.boxes_doubt = "it ends in a softmax";
  return clues;
}

}  // namespace inferry::families::yolo
