// What the values in rows say for or against a way to read them.
#pragma once

#include "families/lists/rows.h"
#include "inferry/result.h"

namespace inferry::families::lists {

/// What must be known to take a row's numbers for a score and a class.
struct Numbers {
  bool logits = false;
  std::vector<float> steps{};  ///< For each output, the step of its quantization, or 0.

  float score(const Rows& rows, std::int64_t row) const;

  /// How far from a whole number quantization can move one in that output.
  float slack(std::size_t output) const { return output < steps.size() ? steps[output] / 2 : 0; }
};

struct Survey {
  std::string fault{};           ///< Why the values cannot be what the columns say, if so.
  bool is_fault_grave = false;   ///< It is in a row that would be reported.
  bool has_boxes = false;        ///< Else the rows are blank, and are no evidence.
  bool has_corners = true;       ///< Else the boxes can only be centres and sizes.
  bool has_sizes = true;         ///< The third and fourth numbers are not negative.
  bool may_be_centres = false;   ///< Too few boxes differ to show corners, and as centres none is cut off.
  bool in_pixels = false;        ///< Else they are fractions, or too small to tell.
  bool has_duplicates = false;   ///< Unsorted rows report an object twice, as before NMS.
  std::int64_t discordance = 0;  ///< How often the count or the classes' scores disagree with the rows.
  float top_class = 0;
};

Survey survey_of(std::span<const Tensor> outputs, const Columns& columns, const Numbers& numbers);

/// Keeps the ways that the values suit best, and returns the survey of the first.
Survey keep_best(std::vector<Columns>& ways, std::span<const Tensor> outputs, const Numbers& numbers);

/// Whether a box that scores over `conf`, or most boxes, reach further than fractions can overshoot.
bool are_pixels(const Rows& rows, const Numbers& numbers, float conf);

/// Whether the second corner is not before the first.
bool are_corners(const Box& box, bool in_pixels);

/// Whether it is a whole number from 0, within `slack`.
bool is_index(double number, float slack);

}  // namespace inferry::families::lists
