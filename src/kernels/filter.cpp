#include "kernels/filter.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace inferry::kernels {

void Filter::build(double start, double end, int available, int outputs, bool antialias) {
  const std::tuple wanted{start, end, available, outputs, antialias};
  if (std::exchange(built_, wanted) == wanted) return;
  const double step = (end - start) / outputs;
  const double radius = antialias ? std::max(std::abs(step), 1.0) : 1.0;
  length = outputs;
  taps = 2 * static_cast<int>(std::ceil(radius));
  first.resize(outputs + padding);
  weights.assign(taps * first.size(), 0);

  for (int i = 0; i < outputs; ++i) {
    const double centre = std::clamp(start + (i + 0.5) * step - 0.5, -0.5, available - 0.5);
    first[i] = std::clamp(static_cast<int>(std::floor(centre - radius)) + 1, 0, available - 1);
    const int used = std::min(taps, available - first[i]);
    const auto weight = [&](int tap) { return std::max(radius - std::abs(first[i] + tap - centre), 0.0); };
    double total = 0;
    for (int tap = 0; tap < used; ++tap) total += weight(tap);
    for (int tap = 0; tap < used; ++tap)
      weights[tap * first.size() + i] = static_cast<float>(weight(tap) / total);
  }
  std::fill(first.begin() + outputs, first.end(), first[outputs - 1]);
  const auto [lowest, highest] = std::ranges::minmax(first);
  origin = lowest;
  is_compact = taps == 2 && step > 0 && step <= 4.5;
  reach = highest - lowest + taps;
  for (std::int32_t& input : first) input -= origin;
}

}  // namespace inferry::kernels
