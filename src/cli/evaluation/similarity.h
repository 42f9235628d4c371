// How well a detection's mask or keypoints fit a labelled object's, as pycocotools measures it.
#pragma once

#include <span>

#include "cli/evaluation/dataset.h"

namespace inferry::cli {

/// For a picture of `size`. Throws if the truth has runs for another.
Mask mask_of(const Truth& truth, Size size);

/// On the runs. With a crowd it is the share of `found` that lies within the crowd.
double mask_iou(const Mask& found, const Mask& truth, bool is_crowd);

/// How far people's labels of each keypoint scatter: COCO's figures for 17, and else Ultralytics' 1 / count.
std::vector<double> usual_sigmas(std::size_t keypoints);

/// Object keypoint similarity, from 0 to 1. There are as many points as sigmas; the truth may have none.
double keypoint_similarity(std::span<const Keypoint> found, const Truth& truth,
                           std::span<const double> sigmas);

}  // namespace inferry::cli
