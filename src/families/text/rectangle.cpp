#include "families/text/rectangle.h"

#include <algorithm>
#include <limits>
#include <numbers>
#include <numeric>

namespace inferry::families::text {
namespace {

constexpr Point quarter_turn{0, 1};

/// How far a vector goes along a direction, and how far to the right of it.
Point seen_along(Point direction, Point vector) { return vector * std::conj(direction); }

/// Andrew's monotone chain, clockwise.
std::vector<Point> convex_hull(const std::vector<Point>& sorted) {
  std::vector<Point> hull;
  const auto add_chain = [&](auto point, auto end) {
    for (const std::size_t start = hull.size(); point != end; ++point) {
      while (hull.size() >= start + 2 &&
             seen_along(hull.back() - hull[hull.size() - 2], *point - hull.back()).imag() <= 0) {
        hull.pop_back();
      }
      hull.push_back(*point);
    }
    hull.pop_back();
  };
  add_chain(sorted.begin(), sorted.end());
  add_chain(sorted.rbegin(), sorted.rend());
  return hull;
}

/// The direction that most of the writing shares, or level if there is none.
Point direction_of_page(const std::vector<Rectangle>& lines) {
  constexpr double tolerance = 3 * std::numbers::pi / 180;
  std::vector<std::pair<double, double>> angles;  // With their lines' lengths.
  double total = 0;
  for (const Rectangle& line : lines) {
    angles.emplace_back(std::arg(line.direction), line.width);
    total += line.width;
  }
  std::ranges::sort(angles);
  double median = 0;
  double passed = 0;
  for (const auto& [angle, length] : angles) {
    if (passed <= total / 2) median = angle;
    passed += length;
  }
  double agreeing = 0;
  for (const auto& [angle, length] : angles) agreeing += std::abs(angle - median) < tolerance ? length : 0;
  return std::polar(1.0, agreeing > total * 2 / 3 ? median : 0);
}

}  // namespace

std::array<Point, 4> Rectangle::corners() const {
  const auto at = [&](double x, double y) { return centre + direction * Point(x * width, y * height); };
  return {at(-0.5, -0.5), at(0.5, -0.5), at(0.5, 0.5), at(-0.5, 0.5)};
}

Rectangle Rectangle::as_read() const {
  const auto turned = [](const Rectangle& it) {
    return Rectangle{it.centre, it.direction * quarter_turn, it.height, it.width};
  };
  // As in PaddleOCR, the two leftmost corners are its start, and what is then tall is a column.
  Rectangle read =
      width * std::abs(direction.real()) >= height * std::abs(direction.imag()) ? *this : turned(*this);
  if (read.direction.real() < 0) read.direction = -read.direction;
  return read.height >= 1.5 * read.width ? turned(read) : read;
}

Rectangle least_rectangle(const std::vector<Point>& sorted) {
  const std::vector<Point> hull = convex_hull(sorted);
  const auto corner = [&](std::size_t i) { return hull[i % hull.size()]; };
  Rectangle least;
  double least_area = std::numeric_limits<double>::infinity();
  // Rotating calipers: one side lies on an edge, and the corners that touch the others only move on.
  std::array<std::size_t, 3> touching{};
  for (std::size_t edge = 0; edge < hull.size(); ++edge) {
    const Point step = corner(edge + 1) - corner(edge);
    const Point direction = step / std::abs(step);
    std::array<double, 3> reach{};  // Ahead, to the right, and back.
    Point outwards = step;
    std::size_t at = edge + 1;
    for (std::size_t side = 0; side < 3; ++side, outwards *= quarter_turn) {
      at = std::max(at, touching[side]);
      while (at < edge + hull.size() && seen_along(outwards, corner(at + 1) - corner(at)).real() > 0) ++at;
      touching[side] = at;
      reach[side] = seen_along(outwards, corner(at) - corner(edge)).real() / std::abs(step);
    }
    const double width = reach[0] + reach[2];
    if (width * reach[1] >= least_area) continue;
    least_area = width * reach[1];
    least = {corner(edge) + direction * Point(reach[0] - reach[2], reach[1]) / 2.0, direction, width,
             reach[1]};
  }
  return least;
}

std::vector<std::size_t> reading_order(const std::vector<Rectangle>& lines) {
  const Point page = direction_of_page(lines);
  const auto across = [&](std::size_t i) { return seen_along(page, lines[i].centre).real(); };
  const auto down = [&](std::size_t i) { return seen_along(page, lines[i].centre).imag(); };
  std::vector<std::size_t> order(lines.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, down);
  for (auto row = order.begin(); row != order.end();) {
    const std::size_t first = *row;
    const auto end = std::find_if(row + 1, order.end(), [&](std::size_t i) {
      return down(i) - down(first) > std::min(lines[i].height, lines[first].height) / 2;
    });
    std::ranges::stable_sort(row, end, {}, across);
    row = end;
  }
  return order;
}

}  // namespace inferry::families::text
