#include "sinks/datasets/outline.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "core/data/mask.h"

namespace inferry::pipeline {
namespace {

using Corner = Outline::value_type;

/// Follows the edges between a mask's pixels and the others, with the mask on the right.
class EdgeTracer {
 public:
  EdgeTracer(const Mask& mask, const Box& bounds)
      : left_(static_cast<int>(bounds.x1) - 1),
        top_(static_cast<int>(bounds.y1) - 1),
        height_(static_cast<int>(bounds.y2) - top_ + 1),
        cells_(static_cast<std::size_t>(static_cast<int>(bounds.x2) - left_ + 1) * height_) {
    for_each_stretch(mask,
                     [&](int x, int top, int bottom) { std::fill_n(&at(x, top), bottom - top, inside); });
  }

  /// The loop that runs along the top of this pixel, unless it was given before.
  Outline loop_above(int x, int y) {
    if (at(x, y) != inside || at(x, y - 1) != outside) return {};
    Outline loop;
    const std::array start{x, y, 1, 0};
    int dx = 1;
    int dy = 0;
    do {
      if (dx == 1) at(x, y) = traced;
      x += dx;
      y += dy;
      const bool has_left = at(x + (dx + dy - 1) / 2, y + (dy - dx - 1) / 2) != outside;
      const bool has_right = at(x + (dx - dy - 1) / 2, y + (dy + dx - 1) / 2) != outside;
      if (has_right && !has_left) continue;
      loop.push_back({static_cast<float>(x), static_cast<float>(y)});
      const int turn = has_left ? -1 : 1;  // Pixels that touch at a corner are one part.
      dy = turn * std::exchange(dx, -turn * dy);
    } while (std::array{x, y, dx, dy} != start);
    return loop;
  }

 private:
  enum Cell : std::uint8_t { outside, inside, traced };

  Cell& at(int x, int y) { return cells_[static_cast<std::size_t>(x - left_) * height_ + (y - top_)]; }

  const int left_;  // It has a border of one pixel.
  const int top_;
  const int height_;
  std::vector<Cell> cells_;
};

float distance_between(const Corner& a, const Corner& b) { return std::hypot(a[0] - b[0], a[1] - b[1]); }

float distance_to_side(const Corner& point, const Corner& from, const Corner& to) {
  const float dx = to[0] - from[0];
  const float dy = to[1] - from[1];
  const float along =
      ((point[0] - from[0]) * dx + (point[1] - from[1]) * dy) / std::max(dx * dx + dy * dy, 1.0F);
  const float share = std::clamp(along, 0.0F, 1.0F);
  return distance_between(point, {from[0] + share * dx, from[1] + share * dy});
}

/// By Douglas and Peucker. Steps of one pixel become slopes.
Outline without_steps(const Outline& loop) {
  constexpr float tolerance = 0.75F;
  constexpr std::size_t longest_span = 1024;  // It bounds the time, which is quadratic at worst.
  Outline kept;
  std::vector<std::size_t> ends{loop.size()};
  for (std::size_t from = 0; !ends.empty();) {
    const std::size_t to = ends.back();
    std::size_t farthest = to - from > longest_span ? (from + to) / 2 : from;
    float most = tolerance;
    for (std::size_t i = from + 1; i < to && to - from <= longest_span; ++i) {
      const float distance = distance_to_side(loop[i], loop[from], loop[to % loop.size()]);
      if (distance <= most) continue;
      most = distance;
      farthest = i;
    }
    if (farthest != from) {
      ends.push_back(farthest);
    } else {
      kept.push_back(loop[std::exchange(from, to)]);
      ends.pop_back();
    }
  }
  return kept.size() < 4 ? loop : kept;
}

float area_within(const Outline& loop) {
  double twice = 0;
  for (std::size_t i = 0; i < loop.size(); ++i) {
    const Corner& next = loop[(i + 1) % loop.size()];
    twice += double{loop[i][0]} * next[1] - double{next[0]} * loop[i][1];
  }
  return static_cast<float>(std::abs(twice) / 2);
}

Outline::iterator nearest_in(Outline& outline, const Corner& point) {
  return std::ranges::min_element(outline, {},
                                  [&](const Corner& each) { return distance_between(each, point); });
}

/// There and back along one cut, where the two are close.
void splice(Outline& whole, Outline loop) {
  std::rotate(loop.begin(), nearest_in(loop, *nearest_in(whole, loop[0])), loop.end());
  const auto from = nearest_in(whole, loop[0]);
  const Corner first = loop[0];
  loop.insert(loop.end(), {first, *from});
  whole.insert(from + 1, loop.begin(), loop.end());
}

}  // namespace

Box bounds_of(const Mask& mask) {
  std::optional<Box> bounds;
  for_each_stretch(mask, [&](int x, int top, int bottom) {
    const Box column{static_cast<float>(x), static_cast<float>(top), static_cast<float>(x + 1),
                     static_cast<float>(bottom)};
    const Box so_far = bounds.value_or(column);
    bounds = Box{so_far.x1, std::min(so_far.y1, column.y1), column.x2, std::max(so_far.y2, column.y2)};
  });
  return bounds.value_or(Box());
}

Outline outline_of(const Mask& mask) {
  constexpr std::size_t most_loops = 64;
  EdgeTracer tracer(mask, bounds_of(mask));
  std::multimap<float, Outline, std::greater<>> loops;  // By area.
  for_each_stretch(mask, [&](int x, int top, int /*bottom*/) {
    const Outline loop = tracer.loop_above(x, top);
    if (!loop.empty()) loops.emplace(area_within(loop), loop);
    if (loops.size() > most_loops) loops.erase(std::prev(loops.end()));
  });
  Outline whole;
  for (const auto& [area, loop] : loops) {
    if (whole.empty()) {
      whole = without_steps(loop);
    } else {
      splice(whole, without_steps(loop));
    }
  }
  return whole;
}

}  // namespace inferry::pipeline
