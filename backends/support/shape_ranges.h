// The shapes that a runtime is asked to compile for, where a model leaves axes open.
#pragma once

#include "support/options.h"

namespace inferry::backends {

inline constexpr int assumed_most_batch = 8;

struct ShapeRange {
  std::string input{};
  Shape least{};
  Shape usual{};
  Shape most{};
  bool is_assumed = false;  ///< Of an axis other than the batch, nothing was said.

  bool holds(const Shape& shape) const;

  /// Such as "from [1,3,32,32] to [8,3,640,640]".
  std::string describe() const;
};

/// For each input, the name of each axis, which is empty where it has none.
using AxisNames = std::map<std::string, std::vector<std::string>>;

/// One for each input with a dynamic axis. It follows the options `min`, `opt` and `max`, each a list of
/// NAME:1x3x640x640, and `max_batch`. What they leave open is taken from the others, or else assumed.
/// Axes of one name get one range.
std::vector<ShapeRange> choose_ranges(const std::vector<TensorInfo>& inputs, const Options& options,
                                      const AxisNames& names = {});

}  // namespace inferry::backends
