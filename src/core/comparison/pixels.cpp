// A map is compared at 48x48 irregular points. Whole maps would fill memory, means would hide noise, and even
// steps could miss a phase of an upscaling.
#include "core/comparison/pixels.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <random>

#include "core/data/mask.h"
#include "inferry/matching.h"

namespace inferry::verification {
namespace {

/// A class with less of the picture than this is a few stray pixels.
constexpr double least_share = 1e-4;

/// The spread of a map that is nearly flat counts as this share of its values, or rounding would decide.
constexpr double least_spread = 0.01;

/// As the one class of a picture, or of a crop, in which nothing was seen.
bool fills_a_rectangle(const Mask& mask) {
  int columns = 0;
  int top = mask.size.height;
  int bottom = 0;
  int last = -1;
  for_each_stretch(mask, [&](int x, int from, int to) {
    columns += x != last ? 1 : 0;
    last = x;
    top = std::min(top, from);
    bottom = std::max(bottom, to);
  });
  return mask.area() == std::int64_t{columns} * (bottom - top);
}

}  // namespace

PixelMap grid_of(const PixelMap& map) {
  Shape shape = map.values.shape;
  shape[0] = shape[1] = grid_side;
  PixelMap grid{Tensor::allocate({.shape = shape}), map.min, map.max, map.corners};
  const Size size = map.size();
  const std::int64_t channels = shape.size() > 2 ? shape[2] : 1;
  const float* from = map.values.values<float>().data();
  float* to = grid.values.values<float>().data();

  // Even steps could meet only one of the phases that an upscaling interleaves. Means would hide noise.
  std::minstd_rand random;
  const auto point_in = [&](std::int64_t cell, int length) {
    constexpr std::int64_t places = 256;
    return (cell * places + static_cast<std::int64_t>(random() % places)) * length / (grid_side * places);
  };
  for (int cell = 0; cell < grid_side * grid_side; ++cell) {
    const std::int64_t y = point_in(cell / grid_side, size.height);
    const std::int64_t x = point_in(cell % grid_side, size.width);
    to = std::copy_n(from + (y * size.width + x) * channels, channels, to);
  }
  return grid;
}

double map_error(const PixelMap& reference, const PixelMap& target) {
  constexpr double infinite = std::numeric_limits<double>::infinity();
  if (reference.values.shape != target.values.shape) return infinite;
  const std::span wanted = reference.values.values<float>();
  const std::span found = target.values.values<float>();
  Mean level;
  Mean square;
  Mean error;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (std::isfinite(wanted[i]) != std::isfinite(found[i])) return infinite;
    if (!std::isfinite(wanted[i])) continue;
    const double value = wanted[i];
    level.add(value);
    square.add(value * value);
    error.add((value - found[i]) * (value - found[i]));
  }
  if (level.weight == 0) return infinite;
  const double variance =
      std::max(square.value() - level.value() * level.value(), least_spread * least_spread * square.value());
  return error.sum == 0 ? 0 : std::sqrt(error.value() / variance);
}

void compare_segments(const std::vector<Segment>& reference, const std::vector<Segment>& target,
                      Agreement& agreement) {
  std::map<int, std::array<const Mask*, 2>> classes;
  for (const Segment& segment : reference) classes[segment.class_id][0] = &segment.mask;
  for (const Segment& segment : target) classes[segment.class_id][1] = &segment.mask;
  const auto share_of = [](const Mask* mask) {
    return mask != nullptr ? static_cast<double>(mask->area()) / mask->size.width / mask->size.height : 0;
  };
  for (const auto& [class_id, masks] : classes) {
    const auto [wanted, found] = masks;
    const bool is_on_both = wanted != nullptr && found != nullptr && wanted->size == found->size;
    const double overlap = is_on_both ? iou(*wanted, *found) : 0;
    const double covered = (share_of(wanted) + share_of(found)) / (1 + overlap);
    // What the background gains or loses, some other class loses or gains.
    const bool is_background =
        overlap * covered > 0.5 && (classes.size() > 1 || (overlap == 1 && fills_a_rectangle(*wanted)));
    if (is_background || covered < least_share) continue;
    // By the root, so that neither the largest class decides nor the specks.
    agreement.segment_iou.add(overlap, std::sqrt(covered));
    agreement.difference.add(std::sqrt(1 - overlap), std::sqrt(covered));
  }
}

}  // namespace inferry::verification
