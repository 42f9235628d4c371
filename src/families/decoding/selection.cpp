#include "families/decoding/selection.h"

#include "core/error.h"
#include "core/log.h"
#include "core/text.h"

namespace inferry::families {
namespace {

/// Quantization can round a probability up past 1.
constexpr float most_score = 1.1F;

/// The defaults. A box that is lost to the one is worth a word if it passes the other.
constexpr std::size_t usual_limit = 300;
constexpr float usual_conf = 0.25F;

}  // namespace

std::vector<int> class_numbers(std::string_view key, std::span<const std::string> wanted,
                               const Labels& labels, std::size_t classes) {
  std::vector<int> numbers;
  for (const std::string& one : wanted) {
    const std::vector<int> called = classes_called(one, labels, classes);
    numbers.insert(numbers.end(), called.begin(), called.end());
    if (!called.empty()) continue;
    if (const auto number = parse_number<int>(one))
      fail_usage("{}: there is no class {}; they are numbered from 0 to {}", key, *number, classes - 1);
    fail_usage("{}: there is no class \"{}\"; {}", key, one,
               labels.empty() ? "give its number, or the names with --labels" : suggest(one, labels));
  }
  return numbers;
}

bool is_wanted(const std::string& label, int class_id, std::span<const std::string> wanted) {
  return wanted.empty() || std::ranges::any_of(wanted, [&](const std::string& one) {
           return lower(label) == lower(one) || parse_number<int>(one) == class_id;
         });
}

float max_iou_of(const Recipe& recipe) {
  // A converted YOLO26 has an iou of 1 in its recipe, to say that it needs no NMS.
  const float iou = recipe.iou.value_or(1);
  return recipe.agnostic == true && iou >= 1 ? 0.7F : iou;
}

Selection::Selection(const Recipe& recipe, std::size_t classes)
    : labels_(recipe.labels),
      classes_(class_numbers("--classes", recipe.classes, labels_, classes)),
      conf_(recipe.conf.value_or(0)),
      iou_(max_iou_of(recipe)),
      agnostic_(recipe.agnostic.value_or(false)),
      limit_(recipe.max_detections.value_or(0)),
      has_warned_(classes == 0 && !labels_.empty() ? std::make_shared<std::atomic<bool>>() : nullptr) {}

bool Selection::wants(float score, int class_id) const {
  if (std::isnan(score)) {
    fail(
        "the model gave a score that is not a number; check --mean and --std, or try another precision or "
        "runtime");
  }
  if (score > most_score) {
    fail(
        "the model gave a score of {:.3g}, which is no probability; check --head and --activation, and in a "
        "quantized model that scores do not share a scale with boxes",
        score);
  }
  return (score > conf_ || conf_ == 0) && (classes_.empty() || std::ranges::count(classes_, class_id) > 0);
}

void Selection::report(std::vector<kernels::Candidate>& candidates, const ImageTransform& transform,
                       Result& result, const Complete& complete) const {
  kernels::suppress(candidates, iou_, limit_ + 1, agnostic_);
  if (candidates.size() > limit_) {
    if (limit_ == usual_limit && candidates.back().score > usual_conf && !has_told_of_limit_->exchange(true))
      log::warning("a picture has over {} objects, and only the best are reported; raise --max-detections",
                   limit_);
    candidates.pop_back();
  }
  result.detections.reserve(candidates.size());
  for (const kernels::Candidate& candidate : candidates) {
    const Box box = transform.to_picture(candidate.box);
    if (std::isnan(box.x1 + box.y1 + box.x2 + box.y2)) {
      fail("the model gave a box that is not a number; check --head, or try another precision or runtime");
    }
    if (box.x2 <= box.x1 || box.y2 <= box.y1) continue;  // It lies in the padding.
    if (has_warned_ && candidate.class_id >= std::ssize(labels_) && !has_warned_->exchange(true)) {
      log::warning("the model gave class {}, but there are {} labels, so names may be wrong; check --labels",
                   candidate.class_id, labels_.size());
    }
    result.detections.push_back(
        {label(candidate.class_id), candidate.class_id, std::min(candidate.score, 1.0F), box});
    if (complete) complete(candidate, result.detections.back());
  }
}

}  // namespace inferry::families
