#pragma once

#include "inferry/pipeline.h"

namespace inferry::pipeline {

/// A source's region of interest. Without corners, it is the whole picture.
class Region {
 public:
  using Point = std::array<double, 2>;

  /// Throws `UsageError` for corners that lie outside the picture or enclose nothing.
  explicit Region(std::vector<Point> corners);

  bool holds(const Box& box, Size picture) const;

 private:
  std::vector<Point> corners_;
};

}  // namespace inferry::pipeline
