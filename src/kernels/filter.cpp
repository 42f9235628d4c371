#include "kernels/filter.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace inferry::kernels {

namespace {

/// Keys' kernel with a = -0.5, at a distance in samples.
double cubic(double x) {
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
  return x < 2 ? ((-0.5 * x + 2.5) * x - 4) * x + 2 : 0;
}

}  // namespace

void Filter::build(double start, double end, int available, int outputs, Kind kind) {
  const std::tuple wanted{start, end, available, outputs, kind};
  if (std::exchange(built_, wanted) == wanted) return;
  const double step = (end - start) / outputs;
  const double width = kind == Kind::bilinear ? 1.0 : std::max(std::abs(step), 1.0);
  overshoots = kind == Kind::smooth_bicubic;
  const double radius = overshoots ? 2 * width : width;
  length = outputs;
  taps = 2 * static_cast<int>(std::ceil(radius));
  first.resize(outputs + padding);
  weights.assign(taps * first.size(), 0);

  for (int i = 0; i < outputs; ++i) {
    const double centre = std::clamp(start + (i + 0.5) * step - 0.5, -0.5, available - 0.5);
    first[i] = std::clamp(static_cast<int>(std::floor(centre - radius)) + 1, 0, available - 1);
    const int used = std::min(taps, available - first[i]);
    const auto weight = [&](int tap) {
      const double distance = std::abs(first[i] + tap - centre);
      return overshoots ? cubic(distance / width) : std::max(radius - distance, 0.0);
    };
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
