// How boxes are coded is kept only once the outputs leave no doubt, since an empty frame proves nothing. A
// table whose boxes could be corners or centres is read as its head's exporter writes them.
#include "families/yolo/decoder.h"

#include <numbers>

#include "core/error.h"
#include "families/decoding/distributions.h"
#include "kernels/peaks.h"

namespace inferry::families {
namespace {

using kernels::Matrix;
using yolo::BoxCoding;

}  // namespace

Box YoloDecoder::box_from_grid(const Level& level, std::int64_t cell, bool logits) const {
  const std::int64_t row = cell / level.columns;
  const auto x = static_cast<float>(cell % level.columns);
  const auto y = static_cast<float>(row);
  const auto stride = static_cast<float>(level.stride);
  const auto value = [&](int channel) { return level.boxes.at(cell, channel); };

  if (form_.head == Head::yolov8) {
    const Box to =
        level.boxes.channels == 4 ? box_in(level.boxes, cell, true) : distances_of(level.boxes, cell, true);
    return {(x + 0.5F - to.x1) * stride, (y + 0.5F - to.y1) * stride, (x + 0.5F + to.x2) * stride,
            (y + 0.5F + to.y2) * stride};
  }
  if (form_.head == Head::yolox) {
    return from_centre((x + value(0)) * stride, (y + value(1)) * stride, std::exp(value(2)) * stride,
                       std::exp(value(3)) * stride);
  }
  const std::size_t anchor = 2 * static_cast<std::size_t>(level.anchor);
  if (anchor + 1 >= anchors_.size()) fail("its boxes are relative to anchors; give those with --anchors");
  const auto doubled = [&](int channel) { return 2 * (logits ? sigmoid(value(channel)) : value(channel)); };
  return from_centre((x + doubled(0) - 0.5F) * stride, (y + doubled(1) - 0.5F) * stride,
                     doubled(2) * doubled(2) * anchors_[anchor],
                     doubled(3) * doubled(3) * anchors_[anchor + 1]);
}

void YoloDecoder::turn(const Level& level, bool on_grid, kernels::Candidate& candidate) const {
  float angle = level.parts.at(candidate.cell, 0);
  if (form_.angle == AngleCoding::logit) angle = sigmoid(angle);
  if (form_.angle != AngleCoding::radians) angle = (angle - 0.25F) * std::numbers::pi_v<float>;
  if (on_grid) {  // The distances run along the box's own axes, so it turns about its cell.
    const Box& box = candidate.box;
    const auto centre = [&](std::int64_t index) {
      return (static_cast<float>(index) + 0.5F) * static_cast<float>(level.stride);
    };
    const float x = centre(candidate.cell % level.columns);
    const float y = centre(candidate.cell / level.columns);
    const float along = (box.x1 + box.x2) / 2 - x;
    const float across = (box.y1 + box.y2) / 2 - y;
    candidate.box =
        from_centre(x + along * std::cos(angle) - across * std::sin(angle),
                    y + along * std::sin(angle) + across * std::cos(angle), box.x2 - box.x1, box.y2 - box.y1);
  }
  kernels::rotate(candidate, angle);
}

void YoloDecoder::add_each_class(const Matrix& logits, kernels::Candidate candidate,
                                 std::vector<kernels::Candidate>& candidates) const {
  const float least = threshold(true);
  for (candidate.class_id = 0; candidate.class_id < logits.channels; ++candidate.class_id) {
    const float logit = logits.at(candidate.cell, candidate.class_id);
    if (logit <= least) continue;
    candidate.score = sigmoid(logit);
    if (selection_.wants(candidate.score, candidate.class_id)) candidates.push_back(candidate);
  }
}

void YoloDecoder::add_candidates(const Level& level, bool logits, const BoxCoding& coding, Size size,
                                 std::vector<kernels::Candidate>& candidates) const {
  const bool has_objectness = level.objectness.channels > 0;
  const auto probability = [&](float value) { return logits ? sigmoid(value) : value; };
  for (const kernels::Peak& gate : kernels::find_peaks(level.gates(), threshold(logits))) {
    const kernels::Peak best = has_objectness ? kernels::peak_of(level.scores, gate.cell) : gate;
    const float score = probability(best.value) * (has_objectness ? probability(gate.value) : 1);
    if (!selection_.wants(score, best.channel) && !every_class_) continue;
    const Box box = coding.unit == BoxCoding::on_grid ? box_from_grid(level, gate.cell, logits)
                                                      : box_in(level.boxes, gate.cell, coding.corners);
    const Box pixels = coding.unit == BoxCoding::fractions ? scaled(box, size) : box;
    kernels::Candidate candidate{pixels, score, best.channel, level.anchor, gate.cell};
    if (form_.angle != AngleCoding::none) turn(level, coding.unit == BoxCoding::on_grid, candidate);
    if (every_class_) {
      add_each_class(level.scores, candidate, candidates);
    } else {
      candidates.push_back(candidate);
    }
  }
}

BoxCoding YoloDecoder::box_coding(const YoloLevels& arranged, Size size) const {
  if (const BoxCoding known = *coding_; known.is_settled) return known;
  const BoxCoding coding = yolo::box_coding(arranged, form_, !anchors_.empty(), size);
  if (coding.is_settled) *coding_ = coding;
  return coding;
}

YoloDecoder::Found YoloDecoder::find(const YoloForm& form, std::span<const Tensor> outputs, Size size) const {
  const std::optional<YoloLevels> arranged = arrange(form, outputs, size);
  if (!arranged) fail("the outputs no longer have the shapes of a YOLO head; check --size and --head");
  const bool logits = yolo::has_logits(*arranged, activation_);
  Found found{*arranged, box_coding(*arranged, size)};
  for (const Level& level : arranged->levels)
    add_candidates(level, logits, found.coding, size, found.candidates);
  return found;
}

std::vector<YoloDecoder::Place> YoloDecoder::locate(std::span<const Tensor> outputs,
                                                    const ImageTransform& transform) const {
  YoloForm head = form_;
  head.parts = head.apart = 0;
  Found found = find(head, outputs, transform.tensor);
  std::vector<Place> places;
  Result unused;
  selection_.report(found.candidates, transform, unused,
                    [&](const kernels::Candidate& candidate, const Detection& detection) {
                      places.push_back({candidate.level, candidate.cell, detection.box});
                    });
  return places;
}

void YoloDecoder::operator()(std::span<const Tensor> outputs, const ImageTransform& transform,
                             Result& result) const {
  Found all = find(form_, outputs.first(outputs.size() - (has_field(task_, ResultField::masks) ? 1 : 0)),
                   transform.tensor);
  std::vector<kernels::Candidate>& candidates = all.candidates;
  const yolo::KeypointCodings codings =
      has_field(task_, ResultField::keypoints)
          ? yolo::KeypointCodings(all.arranged, form_, all.coding, keypoint_numbers_, candidates,
                                  transform.tensor)
          : yolo::KeypointCodings();
  if (codings.are_on_grid() && !candidates.empty() && form_.head != Head::yolov8 &&
      form_.head != Head::yolov5face) {
    fail(
        "its keypoints are offsets within cells, which inferry reads only for YOLOv5-face, YOLOv8 and later; "
        "export them decoded");
  }
  PartsReader reader(task_, keypoint_numbers_, outputs.back(), transform);
  selection_.report(candidates, transform, result,
                    [&](const kernels::Candidate& found, Detection& detection) {
                      const Level& level = all.arranged.levels[found.level];
                      reader.add(level.parts, found.cell, codings.at(level, found.cell, anchors_), detection);
                      if (has_field(task_, ResultField::angles)) add_corners(found, transform, detection);
                    });
}

}  // namespace inferry::families
