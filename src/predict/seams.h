// Makes one list of objects from what a model found in overlapping regions of a picture.
//
// Two boxes of different regions are one object if they are alike within the part that both regions show.
// That joins the halves at a seam, and keeps a child who stands in front of an adult.
#pragma once

#include <span>

#include "core/data/image_transform.h"

namespace inferry::predict {

/// `found` has a list for each region, and the first region holds the others. The best object comes first.
std::vector<Detection> merge_across_seams(std::span<const Rect> regions,
                                          std::vector<std::vector<Detection>> found, const Recipe& recipe);

}  // namespace inferry::predict
