#pragma once

#include <algorithm>

#include "inferry/result.h"

namespace inferry {

/// Calls `visit(x, top, bottom)` for each stretch of a column that is inside, with `bottom` just below it.
template <class Visit>
void for_each_stretch(const Mask& mask, Visit&& visit) {
  const std::int64_t height = mask.size.height;
  const std::int64_t total = height * mask.size.width;
  std::int64_t start = 0;
  for (std::size_t i = 0; i < mask.runs.size(); ++i) {
    const std::int64_t end = std::min(start + mask.runs[i], total);
    while (i % 2 == 1 && start < end) {
      const std::int64_t length = std::min(end - start, height - start % height);
      visit(static_cast<int>(start / height), static_cast<int>(start % height),
            static_cast<int>(start % height + length));
      start += length;
    }
    start = end;
  }
}

/// Makes a mask from its stretches, which must come from the top of each column and from the left.
class MaskBuilder {
 public:
  explicit MaskBuilder(Size size) : mask_{size} {}

  void add(int x, int top, int bottom);
  Mask finish();

 private:
  Mask mask_;
  std::int64_t end_ = 0;  // Of the last run.
};

}  // namespace inferry
