#pragma once

#include <cmath>

#include "inferry/result.h"
#include "kernels/peaks.h"

namespace inferry::families {

/// The means of a row's four distributions over distances, in strides. Raw ones get a softmax first.
inline Box distances_of(const kernels::Matrix& bins, std::int64_t row, bool are_raw) {
  const std::int64_t count = bins.channels / 4;
  const auto mean = [&](int side) {
    const kernels::Matrix own = bins.channel_range(side * count, count);
    const float greatest = kernels::peak_of(own, row).value;
    float total = 0;
    float weighted = 0;
    for (std::int64_t bin = 0; bin < count; ++bin) {
      const float weight = are_raw ? std::exp(own.at(row, bin) - greatest) : own.at(row, bin);
      total += weight;
      weighted += weight * static_cast<float>(bin);
    }
    return weighted / total;
  };
  return {mean(0), mean(1), mean(2), mean(3)};
}

}  // namespace inferry::families
