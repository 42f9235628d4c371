#pragma once

#include <cstddef>
#include <utility>
#include <vector>

namespace inferry::pipeline {

/// Pairs rows with columns, each at most once, so that the sum of their gains is the greatest there is.
/// `gains` has `columns` values for each row. A pair whose gain is not positive is left out.
std::vector<std::pair<std::size_t, std::size_t>> best_pairs(const std::vector<float>& gains,
                                                            std::size_t columns);

}  // namespace inferry::pipeline
