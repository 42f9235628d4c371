#include <numbers>
#include <random>

#include "families/text/regions.h"
#include "support/support.h"

namespace inferry::families::text {
namespace {

using testing::ElementsAre;

std::vector<Region> regions_of(const std::vector<float>& values, Size size) {
  const Tensor map = test::tensor_of(values, {1, size.height, size.width});
  return ProbabilityMap{kernels::Matrix::of(map, 0, 1, 2), size}.regions(0.3F);
}

/// The pixels of the region around one, which are then cleared.
std::vector<Point> flooded(std::vector<float>& values, int side, int start) {
  std::vector<Point> pixels;
  std::vector pending{start};
  values[start] = 0;
  while (!pending.empty()) {
    const std::div_t at = std::div(pending.back(), side);
    pending.pop_back();
    pixels.emplace_back(at.rem, at.quot);
    for (int y = std::max(at.quot - 1, 0); y <= std::min(at.quot + 1, side - 1); ++y) {
      for (int x = std::max(at.rem - 1, 0); x <= std::min(at.rem + 1, side - 1); ++x) {
        if (std::exchange(values[y * side + x], 0) > 0) pending.push_back(y * side + x);
      }
    }
  }
  return pixels;
}

/// The least and the greatest x and y, as seen along a direction.
std::array<double, 4> extent_of(const std::vector<Point>& points, Point direction = 1) {
  std::array<double, 4> extent{HUGE_VAL, HUGE_VAL, -HUGE_VAL, -HUGE_VAL};
  for (const Point point : points) {
    const Point seen = point / direction;
    extent = {std::min(extent[0], seen.real()), std::min(extent[1], seen.imag()),
              std::max(extent[2], seen.real()), std::max(extent[3], seen.imag())};
  }
  return extent;
}

TEST(TextRegions, AreThoseOfAFloodFill) {
  constexpr int side = 80;
  std::mt19937 random(1);
  for (const unsigned percent : {20, 35, 45}) {
    std::vector<float> values(std::size_t{side} * side);
    for (float& value : values) value = random() % 100 < percent ? 0.75F : 0;
    std::vector<std::array<double, 4>> found;
    for (const Region& region : regions_of(values, {side, side})) {
      EXPECT_FLOAT_EQ(region.score, 0.75F);
      found.push_back(extent_of(region.outline));
    }
    std::vector<std::array<double, 4>> wanted;
    for (int i = 0; i < side * side; ++i) {
      if (values[i] == 0) continue;
      const auto [x1, y1, x2, y2] = extent_of(flooded(values, side, i));
      if (x2 - x1 >= 2 && y2 - y1 >= 2) wanted.push_back({x1, y1, x2 + 1, y2 + 1});
    }
    EXPECT_GT(wanted.size(), 5);
    EXPECT_EQ(found, wanted);
  }
}

TEST(TextRegions, RefuseWhatIsNoProbability) {
  EXPECT_ANY_THROW(regions_of({0, NAN, 0, 0}, {2, 2}));
  EXPECT_ANY_THROW(regions_of({0, 7, 0, 0}, {2, 2}));
}

TEST(TextRectangles, EncloseAllInTheLeastAreaOfAnyDirection) {
  std::mt19937 random(2);
  for (int round = 0; round < 100; ++round) {
    std::vector<Point> points{{0, 0}, {3, 0}, {0, 2}};
    for (int i = 0; i < round % 12; ++i) points.emplace_back(random() % 40, random() % 15);
    std::ranges::sort(points, {}, [](Point point) { return std::pair{point.imag(), point.real()}; });
    double least = HUGE_VAL;
    for (const Point from : points) {
      for (const Point to : points) {
        if (from == to) continue;
        const auto [x1, y1, x2, y2] = extent_of(points, (to - from) / std::abs(to - from));
        least = std::min(least, (x2 - x1) * (y2 - y1));
      }
    }
    const Rectangle found = least_rectangle(points);
    EXPECT_NEAR(found.width * found.height, least, 1e-6);
    const auto corners = found.corners();
    EXPECT_THAT(extent_of({corners.begin(), corners.end()}, found.direction),
                testing::Pointwise(testing::DoubleNear(1e-6), extent_of(points, found.direction)));
  }
}

Point heading(double degrees) { return std::polar(1.0, degrees * std::numbers::pi / 180); }

TEST(TextRectangles, AreReadFromTheLeftOrDownAColumn) {
  for (const double degrees : {0, 20, -20, 60, -60, 88, 90, 92}) {
    Rectangle line{{}, heading(degrees), 100, 10};
    for (int turn = 0; turn < 4; ++turn) {
      EXPECT_NEAR(std::abs(line.as_read().direction - heading(degrees)), 0, 1e-9) << degrees;
      EXPECT_EQ(line.as_read().width, 100);
      line = {{}, line.direction * heading(90), line.height, line.width};
    }
  }
  const Rectangle letter{{}, heading(0), 10, 14};
  EXPECT_EQ(letter.as_read().direction, heading(0));
}

TEST(TextRectangles, AreOrderedByRowsAlsoOnAPageThatLiesAskew) {
  for (const double degrees : {0, 12, -25}) {
    std::vector<Rectangle> lines;
    for (const Point centre : {Point(400, 38), Point(100, 42), Point(400, 9), Point(100, 11), Point(250, 70)})
      lines.push_back({centre * heading(degrees), heading(degrees), 180, 20});
    EXPECT_THAT(reading_order(lines), ElementsAre(3, 2, 1, 0, 4)) << degrees;
  }
}

}  // namespace
}  // namespace inferry::families::text
