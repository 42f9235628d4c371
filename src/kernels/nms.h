#pragma once

#include <optional>
#include <vector>

#include "inferry/matching.h"

namespace inferry::kernels {

/// A box before it is turned about its centre.
struct Rotation {
  float width = 0;
  float height = 0;
  float angle = 0;  ///< In radians clockwise.
};

struct Candidate {
  Box box{};
  float score = 0;
  int class_id = 0;
  int level = 0;  ///< With `cell`, where in the outputs it was found.
  std::int64_t cell = 0;
  std::optional<Rotation> rotation{};  ///< Of an oriented box, which `box` then encloses.
};

/// Sorts best first, and keeps at most `limit` boxes. One goes if its IoU with a better one of its class, or
/// of any class if `agnostic`, is over `max_iou`. Equal scores keep their order. All have a rotation, or
/// none.
void suppress(std::vector<Candidate>& candidates, float max_iou, std::size_t limit, bool agnostic = false);

}  // namespace inferry::kernels
