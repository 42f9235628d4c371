// With many boxes to keep, NMS takes another way, which must keep the very same.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <random>

#include "kernels/nms.h"

namespace inferry::test {
namespace {

using kernels::Candidate;

/// Tests are not optimised, so the many boxes that lie apart are passed over without a call.
bool is_hidden(const Box& box, const std::vector<Box>& better, float max_iou) {
  for (const Box *other = better.data(), *end = other + better.size(); other != end; ++other) {
    if (other->x2 < box.x1 || other->x1 > box.x2 || other->y2 < box.y1 || other->y1 > box.y2) continue;
    if (iou(*other, box) > max_iou) return true;
  }
  return false;
}

std::vector<std::int64_t> plainly_kept(std::vector<Candidate> all, float max_iou, std::size_t limit) {
  std::ranges::stable_sort(all, std::greater{}, &Candidate::score);
  std::map<int, std::vector<Box>> kept;
  std::vector<std::int64_t> cells;
  for (const Candidate& one : all) {
    std::vector<Box>& rivals = kept[one.class_id];
    if (cells.size() == limit || is_hidden(one.box, rivals, max_iou)) continue;
    rivals.push_back(one.box);
    cells.push_back(one.cell);
  }
  return cells;
}

TEST(ManyBoxes, AreKeptAsByComparingAll) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    std::mt19937 random(seed);
    // Whole numbers give ties, and IoUs that are exactly at the threshold.
    const auto below = [&](unsigned limit) { return static_cast<float>(random() % limit); };
    const unsigned field = std::array{20U, 200U, 2000U}[seed % 3];
    std::vector<Candidate> boxes;
    for (int i = 0; i < 2000; ++i) {
      const unsigned side = 2U << random() % 8;
      Box box{below(field), below(field)};
      box = {box.x1, box.y1, box.x1 + below(side) - 1, box.y1 + below(side)};
      if (i % 97 == 0) box.x2 = i % 2 == 0 ? NAN : INFINITY;
      boxes.push_back({box, below(100) / 100, static_cast<int>(random() % (1 + seed % 4)), 0, i});
    }
    const float max_iou = std::array{0.0F, 0.1F, 0.25F, 0.5F, 0.9F}[seed % 5];
    const std::size_t limit = seed % 7 == 0 ? 600 : 100'000;

    const std::vector<std::int64_t> wanted = plainly_kept(boxes, max_iou, limit);
    kernels::suppress(boxes, max_iou, limit);
    std::vector<std::int64_t> found(boxes.size());
    std::ranges::transform(boxes, found.begin(), &Candidate::cell);
    ASSERT_EQ(found, wanted) << "seed " << seed;
  }
}

}  // namespace
}  // namespace inferry::test
