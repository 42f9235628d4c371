#include "families/text/regions.h"

#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "core/error.h"
#include "families/decoding/selection.h"

namespace inferry::families::text {
namespace {

/// Neighbouring pixels of one row.
struct Run {
  int y;
  int start;
  int end;
  float sum;
};

/// Disjoint sets of runs.
class RunSets {
 public:
  explicit RunSets(std::size_t count) : parents_(count), sizes_(count, 1) {
    std::iota(parents_.begin(), parents_.end(), 0U);
  }

  std::uint32_t root(std::size_t run) {
    while (parents_[run] != run) run = parents_[run] = parents_[parents_[run]];
    return static_cast<std::uint32_t>(run);
  }

  std::uint32_t size(std::uint32_t root) const { return sizes_[root]; }

  void join(std::size_t a, std::size_t b) {
    std::uint32_t large = root(a);
    std::uint32_t small = root(b);
    if (large == small) return;
    if (sizes_[large] < sizes_[small]) std::swap(large, small);
    parents_[small] = large;
    sizes_[large] += sizes_[small];
  }

 private:
  std::vector<std::uint32_t> parents_;
  std::vector<std::uint32_t> sizes_;
};

std::vector<Run> runs_over(const ProbabilityMap& map, float threshold) {
  const float least = map.has_logits ? std::log(threshold / (1 - threshold)) : threshold;
  std::vector<Run> runs;
  std::int64_t cell = 0;
  for (int y = 0; y < map.size.height; ++y) {
    for (int x = 0; x < map.size.width; ++x) {
      if (map.values.at(cell++, 0) <= least) continue;
      const float value = map.at(x, y);
      if (!(value <= 1.1F)) {  // Quantization can round a probability up past 1.
        fail(
            "the model gave {:.3g} in its map, which is no probability; check --head, --activation and --std",
            value);
      }
      if (runs.empty() || runs.back().y != y || runs.back().end != x) runs.push_back({y, x, x, 0});
      ++runs.back().end;
      runs.back().sum += value;
    }
  }
  return runs;
}

RunSets touching(const std::vector<Run>& runs) {
  RunSets sets(runs.size());
  std::size_t above = 0;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const Run& run = runs[i];
    while (std::pair{runs[above].y, runs[above].end} < std::pair{run.y - 1, run.start}) ++above;
    for (std::size_t j = above; runs[j].y < run.y && runs[j].start <= run.end; ++j) sets.join(i, j);
  }
  return sets;
}

/// A region while its runs come in, from the top.
struct GrowingRegion {
  std::vector<Run> rows;  ///< From the first pixel of each to its last.
  double sum = 0;
  double pixels = 0;

  void add(const Run& run) {
    sum += run.sum;
    pixels += run.end - run.start;
    if (rows.empty() || rows.back().y != run.y) rows.push_back(run);
    rows.back().end = run.end;
  }

  int width() const {
    return std::ranges::max(rows, {}, &Run::end).end - std::ranges::min(rows, {}, &Run::start).start;
  }

  Region finished() const {
    Region region{static_cast<float>(sum / pixels), {}};
    for (std::size_t i = 0; i <= rows.size(); ++i) {  // The edges between rows.
      const Run& over = rows[i == 0 ? 0 : i - 1];
      const Run& under = rows[std::min(i, rows.size() - 1)];
      const double y = rows[0].y + static_cast<double>(i);
      region.outline.emplace_back(std::min(over.start, under.start), y);
      region.outline.emplace_back(std::max(over.end, under.end), y);
    }
    return region;
  }
};

}  // namespace

float ProbabilityMap::at(int x, int y) const {
  const float value = values.at(std::int64_t{y} * size.width + x, 0);
  return has_logits ? sigmoid(value) : value;
}

std::vector<Region> ProbabilityMap::regions(float threshold) const {
  constexpr std::size_t least_side = 3;
  constexpr std::uint32_t unseen = std::numeric_limits<std::uint32_t>::max();
  const std::vector<Run> runs = runs_over(*this, threshold);
  RunSets sets = touching(runs);
  std::vector<std::uint32_t> places(runs.size(), unseen);
  std::vector<GrowingRegion> growing;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const std::uint32_t root = sets.root(i);
    if (sets.size(root) < least_side) continue;
    if (places[root] == unseen) {
      places[root] = static_cast<std::uint32_t>(growing.size());
      growing.emplace_back();
    }
    growing[places[root]].add(runs[i]);
  }
  std::vector<Region> found;
  for (const GrowingRegion& region : growing) {
    if (region.rows.size() >= least_side && std::cmp_greater_equal(region.width(), least_side))
      found.push_back(region.finished());
  }
  return found;
}

}  // namespace inferry::families::text
