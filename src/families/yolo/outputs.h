#pragma once

#include "families/decoding/object_parts.h"

namespace inferry::families {

inline constexpr std::array<int, 2> face_keypoints{5, 2};

/// What each output of a YOLO holds.
struct YoloOutputs {
  /// Those for boxes and scores, and then those that hold nothing but the objects' parts.
  std::vector<std::size_t> order{};
  int apart = 0;  ///< How many the latter are. With none, any parts follow the scores in their output.
  ObjectParts parts{};
  bool is_guessed = false;  ///< Neither shapes nor metadata tell of the parts.

  std::size_t head_count() const { return order.size() - apart; }
};

/// The ways to share out the outputs, the likeliest first.
std::vector<YoloOutputs> ways_to_share(const ModelFacts& facts, const Recipe& recipe);

/// Further ways, in which what has the shape of scores is keypoints or an angle.
std::vector<YoloOutputs> ways_with_hidden_parts(const ModelFacts& facts, const Recipe& recipe);

/// Those outputs, in that order.
std::vector<Tensor> picked(std::span<const Tensor> outputs, std::span<const std::size_t> order);

}  // namespace inferry::families
