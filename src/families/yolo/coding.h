// A table's shape does not show how its numbers are coded, but its values do.
#pragma once

#include "families/decoding/object_parts.h"
#include "families/yolo/levels.h"
#include "kernels/nms.h"

namespace inferry::families::yolo {

/// The share of a sample that passes the test: about a hundred cells from all over, and always the last.
template <class Test>
float share_of(const kernels::Matrix& matrix, Test&& test) {
  int passed = 0;
  int tried = 0;
  for (std::int64_t cell = matrix.cells - 1; cell >= 0; cell -= matrix.cells / 97 + 1, ++tried)
    passed += test(cell) ? 1 : 0;
  return static_cast<float>(passed) / static_cast<float>(std::max(tried, 1));
}

/// As it is stated; or else as most cells see nothing, and so have a logit far below zero.
bool has_logits(const YoloLevels& arranged, std::optional<Activation> stated);

struct alignas(4) BoxCoding {  // So that it is atomic without a lock.
  enum : std::uint8_t { on_grid, pixels, fractions } unit = on_grid;
  bool corners = false;
  bool follows_cells = false;  ///< They are decoded, and most lie at their cells.
  bool is_settled = false;     ///< The outputs that it was read from leave no doubt.
};

BoxCoding box_coding(const YoloLevels& arranged, const YoloForm& form, bool has_anchors, Size size);

/// How the keypoints of one picture's outputs are coded.
class KeypointCodings {
 public:
  KeypointCodings() = default;

  /// Cells without an object may hold nothing, so those of `objects` are looked at too.
  KeypointCodings(const YoloLevels& arranged, const YoloForm& form, const BoxCoding& boxes, int numbers,
                  std::span<const kernels::Candidate> objects, Size size);

  KeypointCoding at(const Level& level, std::int64_t cell, std::span<const float> anchors) const;
  bool are_on_grid() const { return on_grid_; }

 private:
  YoloForm form_;
  KeypointCoding coding_;
  bool on_grid_ = false;
};

}  // namespace inferry::families::yolo
