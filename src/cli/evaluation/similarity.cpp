#include "cli/evaluation/similarity.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "inferry/coco.h"
#include "inferry/error.h"
#include "inferry/matching.h"

namespace inferry::cli {

Mask mask_of(const Truth& truth, Size size) {
  if (truth.counts.empty()) return detail::mask_from_polygons(truth.polygons, size);
  if (truth.counted_size == size) return Mask::from_counts(truth.counts, size).value();
  throw Error(fmt::format("it is {}x{}, but a mask of its labels {}x{}; give the picture that was labelled",
                          size.width, size.height, truth.counted_size.width, truth.counted_size.height));
}

double mask_iou(const Mask& found, const Mask& truth, bool is_crowd) {
  const double rough = iou(found, truth);
  if (rough == 0) return 0;
  // A float could miss a threshold that the pixels just reach, so their count is recovered from it.
  const auto area = static_cast<double>(found.area());
  const double both = area + static_cast<double>(truth.area());
  const double shared = std::round(both * rough / (1 + rough));
  return shared == 0 ? 0 : shared / (is_crowd ? area : both - shared);
}

std::vector<double> usual_sigmas(std::size_t keypoints) {
  std::vector<double> sigmas{0.026, 0.025, 0.025, 0.035, 0.035, 0.079, 0.079, 0.072, 0.072,
                             0.062, 0.062, 0.107, 0.107, 0.087, 0.087, 0.089, 0.089};
  if (keypoints != sigmas.size()) sigmas.assign(keypoints, 1 / static_cast<double>(keypoints));
  return sigmas;
}

double keypoint_similarity(std::span<const Keypoint> found, const Truth& truth,
                           std::span<const double> sigmas) {
  const Box& box = truth.box;
  const double width = box.x2 - box.x1;
  const double height = box.y2 - box.y1;
  constexpr double share_of_box = 0.53;  // What Ultralytics takes a person to cover.
  const double area =
      truth.area.value_or(share_of_box * width * height) + std::numeric_limits<double>::epsilon();
  const auto is_labelled = [](const std::array<double, 3>& point) { return point[2] > 0; };
  const bool has_labels = std::ranges::any_of(truth.keypoints, is_labelled);

  double sum = 0;
  int count = 0;
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (has_labels && !is_labelled(truth.keypoints[i])) continue;
    const double x = found[i].x;
    const double y = found[i].y;
    // Without labels, a point is right anywhere within a box three times as wide and high.
    const double dx =
        has_labels ? x - truth.keypoints[i][0] : std::max({0.0, box.x1 - width - x, x - box.x2 - width});
    const double dy =
        has_labels ? y - truth.keypoints[i][1] : std::max({0.0, box.y1 - height - y, y - box.y2 - height});
    sum += std::exp(-(dx * dx + dy * dy) / (8 * sigmas[i] * sigmas[i] * area));
    ++count;
  }
  return count == 0 ? 0 : sum / count;
}

}  // namespace inferry::cli
