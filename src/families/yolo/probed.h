#pragma once

#include "families/decoding/selection.h"
#include "families/yolo/probe_clues.h"
#include "kernels/peaks.h"

namespace inferry::families::yolo {

/// What a score exceeds where there is an object.
inline constexpr float object_score = 0.25F;

inline bool is_between(const kernels::Matrix& values, std::int64_t cell, float least, float most) {
  for (std::int64_t channel = 0; channel < values.channels; ++channel) {
    if (const float value = values.at(cell, channel); value < least || value > most) return false;
  }
  return true;
}

inline float mean_of(const kernels::Matrix& values, std::int64_t cell) {
  float total = 0;
  for (std::int64_t channel = 0; channel < values.channels; ++channel) total += values.at(cell, channel);
  return total / static_cast<float>(values.channels);
}

/// The outputs for the probe, read as a guess has it. It looks at a sample of the cells, and of the objects.
class Probed {
 public:
  Probed(const ModelFacts& facts, const Recipe& stated, const Guess& guess, YoloLevels arranged);

  ProbeClues clues() const;

 private:
  using Cells = std::vector<kernels::Candidate>;
  using Test = std::function<bool(const Level& level, std::int64_t cell)>;

  float share(const Cells& cells, const Test& test) const {
    const auto passed = std::ranges::count_if(
        cells, [&](const kernels::Candidate& one) { return test(arranged_.levels[one.level], one.cell); });
    return cells.empty() ? 1 : static_cast<float>(passed) / static_cast<float>(cells.size());
  }
  bool always(const Test& test) const { return share(samples_, test) == 1 && share(objects_, test) == 1; }
  bool mostly(const Test& test) const {
    return share(samples_, test) > 0.66F && share(objects_, test) > 0.66F;
  }

  /// Where there are objects, the other cells may hold nothing.
  bool typically(const Test& test) const {
    return share(objects_.empty() ? samples_ : objects_, test) > 0.66F;
  }

  float probability(float value) const { return logits_ ? sigmoid(value) : value; }
  float best(const kernels::Matrix& scores, std::int64_t cell) const {
    return probability(kernels::peak_of(scores, cell).value);
  }

  bool are_probabilities() const;
  bool is_sum(kernels::Matrix Level::*single) const;
  std::string scores_doubt() const;
  bool has_distributions() const;
  bool objects_have_offsets() const;
  bool has_objectness() const;
  Box decoded_box(const Level& level, std::int64_t cell) const;
  bool boxes_are_between(float least, float most) const;
  bool boxes_lie_in_picture() const;
  std::string boxes_doubt() const;
  std::optional<float> top_class() const;
  bool lists_classes() const;

  // In hidden_parts.cpp.
  PartsClue angles() const;
  bool only_objects_have_angles() const;
  bool objects_lack_objectness() const;
  PartsClue keypoints() const;
  PartsClue keypoints_among_scores(const KeypointCodings& codings) const;

  const Recipe& stated_;
  const Guess& guess_;
  const YoloForm& form_;
  Size size_;
  YoloLevels arranged_;
  bool logits_;
  BoxCoding coding_;
  Cells samples_;
  Cells objects_;
};

}  // namespace inferry::families::yolo
