// COCO moves a polygon's corners to a lattice of fifths of a pixel, and draws each edge on it in steps along
// its longer axis. Wherever an edge steps over the middle of a column, that column changes between outside
// and inside. Small objects' IoUs depend on each pixel, so every rounding here is COCO's.
#include "inferry/coco.h"

#include <algorithm>
#include <cmath>

#include "core/data/mask.h"
#include "core/error.h"

namespace inferry::detail {
namespace {

constexpr std::int64_t fifths = 5;

/// The middle of a pixel lies between this fifth and the next.
constexpr std::int64_t middle_fifth = 2;

struct LatticePoint {
  std::int64_t x;
  std::int64_t y;
};

/// To the nearest, but one too high below 0, as COCO has it.
std::int64_t on_lattice(double value) {
  constexpr double far = 1e12;
  return static_cast<std::int64_t>(std::trunc(std::clamp(value, -far, far) + 0.5));
}

/// The upper of the two lattice rows that an edge has as it steps from `x` to `x + 1`. `left` is its left
/// end.
std::int64_t row_of_step(LatticePoint left, LatticePoint right, std::int64_t x) {
  const auto along = [](std::int64_t from, std::int64_t to, std::int64_t steps, std::int64_t step) {
    const double slope = static_cast<double>(to - from) / static_cast<double>(steps);
    const volatile double moved = slope * static_cast<double>(step);  // A fused sum would round otherwise.
    return on_lattice(static_cast<double>(from) + moved);
  };
  const std::int64_t width = right.x - left.x;
  const std::int64_t height = std::abs(right.y - left.y);
  if (width >= height)
    return std::min(along(left.y, right.y, width, x - left.x), along(left.y, right.y, width, x + 1 - left.x));

  // A steep edge is drawn downwards. Bisection finds its last row on the side where it began.
  const bool leans_right = left.y < right.y;
  const LatticePoint top = leans_right ? left : right;
  const LatticePoint bottom = leans_right ? right : left;
  std::int64_t before = 0;
  for (std::int64_t after = height; after - before > 1;) {
    const std::int64_t step = (before + after) / 2;
    ((along(top.x, bottom.x, height, step) > x) == leans_right ? after : before) = step;
  }
  return top.y + before;
}

/// Where inside and outside change, in order. Pixels are counted down each column, as a mask's runs are.
std::vector<std::int64_t> crossings_of(const std::vector<double>& polygon, Size size) {
  const std::size_t corners = polygon.size() / 2;
  const auto corner = [&](std::size_t i) {
    return LatticePoint{on_lattice(fifths * polygon[2 * i]), on_lattice(fifths * polygon[2 * i + 1])};
  };
  const auto first_pixel_from = [](std::int64_t fifth, std::int64_t pixels) {
    return std::clamp<std::int64_t>((fifth - middle_fifth + fifths - 1) / fifths, 0, pixels);
  };
  std::vector<std::int64_t> crossings;
  for (std::size_t i = 0; i < corners; ++i) {
    LatticePoint left = corner(i);
    LatticePoint right = corner((i + 1) % corners);
    if (left.x > right.x) std::swap(left, right);
    const std::int64_t end = first_pixel_from(right.x, size.width);
    for (std::int64_t column = first_pixel_from(left.x, size.width); column < end; ++column) {
      const std::int64_t row = row_of_step(left, right, column * fifths + middle_fifth);
      crossings.push_back(column * size.height + first_pixel_from(row, size.height));
    }
  }
  std::ranges::sort(crossings);
  return crossings;
}

}  // namespace

Mask mask_from_polygons(std::span<const std::vector<double>> polygons, Size size) {
  std::vector<std::pair<std::int64_t, std::int64_t>> insides;
  for (const std::vector<double>& polygon : polygons) {
    const std::vector<std::int64_t> crossings = crossings_of(polygon, size);
    for (std::size_t i = 0; i + 1 < crossings.size(); i += 2)
      insides.emplace_back(crossings[i], crossings[i + 1]);
  }
  std::ranges::sort(insides);

  MaskBuilder builder(size);
  std::int64_t filled = 0;
  for (const auto& [first, end] : insides) {
    const std::int64_t start = std::max(first, filled);  // Polygons may overlap.
    if (start >= end) continue;
    const auto top = static_cast<int>(start % size.height);
    builder.add(static_cast<int>(start / size.height), top, top + static_cast<int>(end - start));
    filled = end;
  }
  return builder.finish();
}

}  // namespace inferry::detail
