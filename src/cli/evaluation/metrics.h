// The three things of a detection that COCO scores, each with its own mean average precision.
#pragma once

#include <span>

#include "cli/evaluation/dataset.h"
#include "cli/evaluation/precision.h"

namespace inferry::cli {

/// What one picture has of one class. Positions are in its pixels.
struct ClassInPicture {
  int number;
  std::int64_t image;
  Size size;
  std::vector<Truth> truths{};
  std::vector<const Detection*> detections{};  ///< Best first.
};

struct Metric {
  std::string name;    ///< For people, such as "masks".
  std::string prefix;  ///< Of its keys.

  bool is_given = false;   ///< The model has such a part. Of a plugin, only its results can tell.
  std::string obstacle{};  ///< Why it cannot be scored, as a sentence; empty if it can.
  std::map<int, PrecisionCounts> counts{};
};

// Each asks the dataset whether it has what is needed.
Metric mask_metric(const Dataset& dataset);
Metric keypoint_metric(const Dataset& dataset);

/// How many the first object that has keypoints has; 0 if there is none.
std::size_t keypoints_in(const Dataset& dataset);

void score_boxes(const ClassInPicture& seen, Metric& metric);
void score_masks(const ClassInPicture& seen, Metric& metric);
void score_keypoints(const ClassInPicture& seen, std::span<const double> sigmas, Metric& metric);

}  // namespace inferry::cli
