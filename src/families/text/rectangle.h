// Lines of text as rotated rectangles.
#pragma once

#include <array>
#include <complex>
#include <vector>

namespace inferry::families::text {

/// x and y. Since y points down, a product with a unit turns a point clockwise.
using Point = std::complex<double>;

struct Rectangle {
  Point centre{};
  Point direction{1, 0};  ///< Of its width, with a length of 1.
  double width = 0;
  double height = 0;

  /// Clockwise from its own top left.
  std::array<Point, 4> corners() const;

  /// The same rectangle in the direction that it is read: from left to right, or down a column.
  Rectangle as_read() const;
};

/// That of the least area around points which are sorted by y and then by x, and are not all on one line.
Rectangle least_rectangle(const std::vector<Point>& sorted);

/// Their positions from top to bottom, and within a row from left to right, also on a page that lies askew.
std::vector<std::size_t> reading_order(const std::vector<Rectangle>& lines);

}  // namespace inferry::families::text
