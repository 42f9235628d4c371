#include "unit/families/grids_planted.h"

namespace inferry::families::planted_grids {
namespace {

std::vector<Shape> tables_with(const Shape& rows, const Shape& channels) {
  std::vector<Shape> shapes;
  for (const std::int64_t count : rows) {
    for (const std::int64_t width : channels) shapes.push_back({1, count, width});
  }
  return shapes;
}

TEST(Grids, NoiseInAFamilysVeryShapesIsNotRead) {
  const std::vector<std::pair<Head, std::vector<Shape>>> families{
      {Head::scrfd, tables_with({768, 192, 48}, {1, 4, 10})},
      {Head::scrfd, tables_with({384, 96, 24}, {1, 4})},
      {Head::yunet, tables_with({384, 96, 24}, {1, 1, 4, 10})},
      {Head::retinaface, tables_with({1008}, {4, 2, 10})},
      {Head::ssd, tables_with({1410}, {2, 4})},
      {Head::nanodet, tables_with({384, 96, 24}, {80, 32})},
      {Head::nanodet, tables_with({510}, {112})},
      {Head::picodet, tables_with({384, 96, 24, 6}, {1, 32})},
      {Head::picodet, {{1, 510, 4}, {1, 80, 510}}},
      {Head::fastestdet, {{1, 6, 8, 12}}},
      {Head::fastestv2, {{1, 8, 12, 17}, {1, 4, 6, 17}}}};
  const std::vector<std::pair<float, float>> ranges{{0, 1}, {-1, 1}, {-9, 9}, {0, 200}};
  const test::LogCapture quiet;
  std::mt19937 random(1);
  for (const auto& [head, shapes] : families) {
    // Each output has a range of its own, so that scores may be from 0 to 1 while boxes are not.
    for (int turn = 0; turn < 24; ++turn) {
      std::vector<Tensor> outputs;
      for (const Shape& shape : shapes) {
        const auto [low, high] = ranges[(turn + turn / 4 * shape.back() / 2) % ranges.size()];
        std::uniform_real_distribution<float> noise(low, high);
        outputs.push_back(Tensor::allocate({.shape = shape}));
        std::ranges::generate(outputs.back().values<float>(), [&] { return noise(random); });
      }
      EXPECT_FALSE(Model(outputs).is_read_as(head)) << head_names.at(static_cast<std::size_t>(head)) << turn;
    }
  }
}

}  // namespace
}  // namespace inferry::families::planted_grids
