// From a map of scores or of class numbers to a mask for each class.
#pragma once

#include <map>

#include "families/maps/map.h"

namespace inferry::families::maps {

struct ScoreCoding {
  Activation activation = Activation::none;  ///< What the scores still need to be probabilities.
  float conf = 0;  ///< The probability that a pixel's best class must exceed, or it has none.
  float one = 1;   ///< Without an activation, the value that stands for certainty.
};

/// The scores are enlarged bilinearly, and then the best is taken. One channel is the score of class 1, and
/// what does not exceed `conf` is class 0. The masks are of the whole picture, by class.
std::map<int, Mask> masks_of_scores(const Map& scores, const ScoreCoding& coding,
                                    const ImageTransform& transform);

/// Each pixel has the class of its nearest cell. A negative number is no class.
std::map<int, Mask> masks_of_numbers(const Map& numbers, const ImageTransform& transform);

}  // namespace inferry::families::maps
