#include "kernels/nms.h"

#include <algorithm>
#include <unordered_map>

namespace inferry::kernels {

float overlap(const Box& a, const Box& b) {
  const float width = std::min(a.x2, b.x2) - std::max(a.x1, b.x1);
  const float height = std::min(a.y2, b.y2) - std::max(a.y1, b.y1);
  if (width <= 0 || height <= 0) return 0;
  const float shared = width * height;
  return shared / ((a.x2 - a.x1) * (a.y2 - a.y1) + (b.x2 - b.x1) * (b.y2 - b.y1) - shared);
}

void suppress(std::vector<Candidate>& candidates, float max_overlap, std::size_t limit) {
  std::ranges::stable_sort(candidates, std::greater{}, &Candidate::score);
  std::unordered_map<int, std::vector<Box>> kept_by_class;
  std::size_t kept = 0;
  for (std::size_t i = 0; i < candidates.size() && kept < limit; ++i) {
    const Candidate candidate = candidates[i];
    std::vector<Box>& rivals = kept_by_class[candidate.class_id];
    const auto hides_it = [&](const Box& better) { return overlap(better, candidate.box) > max_overlap; };
    if (max_overlap < 1 && std::ranges::any_of(rivals, hides_it)) continue;
    rivals.push_back(candidate.box);
    candidates[kept++] = candidate;
  }
  candidates.resize(kept);
}

}  // namespace inferry::kernels
