// A DETR's queries, each of which has a centre box in fractions of the picture and a score for every class.
#pragma once

#include "families/decoding/selection.h"
#include "families/recognition/family.h"

namespace inferry::families::lists {

/// Which outputs hold what. Ultralytics joins them in one, with the box first.
struct Queries {
  std::size_t boxes = 0;
  std::size_t scores = 0;

  bool joined() const { return boxes == scores; }
  kernels::Matrix boxes_in(std::span<const Tensor> outputs) const;
  kernels::Matrix scores_in(std::span<const Tensor> outputs) const;
};

/// How many queries of one picture show each sign. Those that are all zeros are not counted.
struct QuerySurvey {
  std::int64_t queries = 0;
  std::int64_t stray = 0;     ///< The four numbers are no fractions.
  std::int64_t framed = 0;    ///< As a centre and a size, they are a box within the picture.
  std::int64_t reversed = 0;  ///< They cannot be corners.
  bool is_spread = false;     ///< A centre lies well away from the top left corner.

  std::int64_t improper = 0;    ///< A score is not from 0 to 1.
  std::int64_t normalised = 0;  ///< The scores sum to 1.
  std::int64_t confident = 0;   ///< As probabilities, one is well above 0.
  std::int64_t negative = 0;    ///< All scores are.
  std::int64_t nothing = 0;     ///< The last score is the best, and positive.

  bool most(std::int64_t count) const { return count * 2 > queries; }
  bool are_softmaxed() const { return queries > 0 && improper == 0 && normalised == queries; }
};

QuerySurvey survey_of(std::span<const Tensor> outputs, const Queries& queries);

/// With `has_nothing_class`, the last score is that of no object.
Decoder query_decoder(const Queries& queries, Activation activation, bool has_nothing_class,
                      Selection selection);

}  // namespace inferry::families::lists
