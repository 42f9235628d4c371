#include "kernels/nms.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <span>
#include <unordered_map>

namespace inferry::kernels {
namespace {

/// Up to so many kept boxes, comparing each candidate with them all is faster than building a tree.
constexpr std::size_t few_boxes = 512;

float area_of(const Box& box) { return (box.x2 - box.x1) * (box.y2 - box.y1); }

float shared_area(const Box& a, const Box& b) {
  const float width = std::min(a.x2, b.x2) - std::max(a.x1, b.x1);
  const float height = std::min(a.y2, b.y2) - std::max(a.y1, b.y1);
  return width <= 0 || height <= 0 ? 0 : width * height;
}

/// A k-d tree over the four coordinates of boxes, which finds those that a box overlaps without looking at
/// the others.
class BoxTree {
 public:
  struct Entry {
    Box box;
    std::size_t index;
  };

  explicit BoxTree(std::vector<Entry> entries) : entries_(std::move(entries)) { build(0, entries_); }

  /// Sets the marks of the boxes that `box` overlaps by more than `max_overlap`, and forgets them.
  void mark(const Box& box, float max_overlap, std::vector<bool>& marks) {
    visit(0, entries_, {box, max_overlap, marks});
  }

 private:
  static constexpr std::size_t leaf_size = 16;
  static constexpr float infinity = std::numeric_limits<float>::infinity();

  /// Of the unmarked boxes under a node.
  struct Bounds {
    Box hull{infinity, infinity, -infinity, -infinity};
    float least_area = infinity;

    Bounds with(const Bounds& other) const {
      return {{std::min(hull.x1, other.hull.x1), std::min(hull.y1, other.hull.y1),
               std::max(hull.x2, other.hull.x2), std::max(hull.y2, other.hull.y2)},
              std::min(least_area, other.least_area)};
    }

    /// It errs on the high side of any rounding.
    bool may_overlap(const Box& box, float max_overlap) const {
      const float shared = shared_area(hull, box);
      return shared * 1.001F > max_overlap * (area_of(box) + std::max(least_area - shared, 0.0F));
    }
  };

  struct Query {
    Box box;
    float max_overlap;
    std::vector<bool>& marks;
  };

  /// The coordinate in which they differ most, by a sample of them.
  static auto widest_axis(std::span<const Entry> entries) {
    const auto spread = [&](float Box::*axis) {
      float low = infinity;
      float high = -infinity;
      for (std::size_t i = 0; i < entries.size(); i += entries.size() / leaf_size) {
        low = std::min(low, entries[i].box.*axis);
        high = std::max(high, entries[i].box.*axis);
      }
      return high - low;
    };
    return std::ranges::max(std::array{&Box::x1, &Box::y1, &Box::x2, &Box::y2}, {}, spread);
  }

  /// Node `n` has the children `2n + 1` and `2n + 2`, with the two halves of its entries.
  void build(std::size_t node, std::span<Entry> entries) {
    if (node >= nodes_.size()) nodes_.resize(node + 1);
    if (entries.size() <= leaf_size) {
      for (const Entry& entry : entries) nodes_[node] = nodes_[node].with({entry.box, area_of(entry.box)});
      return;
    }
    const std::size_t half = entries.size() / 2;
    const auto axis = widest_axis(entries);
    std::nth_element(entries.begin(), entries.begin() + static_cast<std::ptrdiff_t>(half), entries.end(),
                     [&](const Entry& a, const Entry& b) { return a.box.*axis < b.box.*axis; });
    build(2 * node + 1, entries.first(half));
    build(2 * node + 2, entries.subspan(half));
    nodes_[node] = nodes_[2 * node + 1].with(nodes_[2 * node + 2]);
  }

  void visit(std::size_t node, std::span<const Entry> entries, const Query& query) {
    if (!nodes_[node].may_overlap(query.box, query.max_overlap)) return;
    if (entries.size() > leaf_size) {
      visit(2 * node + 1, entries.first(entries.size() / 2), query);
      visit(2 * node + 2, entries.subspan(entries.size() / 2), query);
      nodes_[node] = nodes_[2 * node + 1].with(nodes_[2 * node + 2]);
      return;
    }
    Bounds rest;
    for (const auto& [box, index] : entries) {
      if (query.marks[index]) continue;
      if (overlap(query.box, box) > query.max_overlap) {
        query.marks[index] = true;
      } else {
        rest = rest.with({box, area_of(box)});
      }
    }
    nodes_[node] = rest;
  }

  std::vector<Entry> entries_;
  std::vector<Bounds> nodes_;
};

/// Any other box overlaps nothing.
bool has_area(const Box& box) { return box.x2 > box.x1 && box.y2 > box.y1 && std::isfinite(area_of(box)); }

/// Each of these moves the boxes that it keeps to the front, and returns how many they are.
std::size_t keep_by_trees(std::vector<Candidate>& sorted, float max_overlap, std::size_t limit) {
  std::unordered_map<int, std::vector<BoxTree::Entry>> by_class;
  for (std::size_t i = 0; i < sorted.size(); ++i) {
    if (has_area(sorted[i].box)) by_class[sorted[i].class_id].push_back({sorted[i].box, i});
  }
  std::unordered_map<int, BoxTree> trees;
  for (auto& [class_id, entries] : by_class) trees.emplace(class_id, std::move(entries));

  std::vector<bool> hidden(sorted.size());
  std::size_t kept = 0;
  for (std::size_t i = 0; i < sorted.size() && kept < limit; ++i) {
    if (hidden[i]) continue;
    if (has_area(sorted[i].box)) trees.at(sorted[i].class_id).mark(sorted[i].box, max_overlap, hidden);
    sorted[kept++] = sorted[i];
  }
  return kept;
}

std::size_t keep_by_comparing(std::vector<Candidate>& sorted, float max_overlap, std::size_t limit) {
  std::unordered_map<int, std::vector<Box>> kept_by_class;
  std::size_t kept = 0;
  for (std::size_t i = 0; i < sorted.size() && kept < limit; ++i) {
    std::vector<Box>& rivals = kept_by_class[sorted[i].class_id];
    const auto hides_it = [&](const Box& better) { return overlap(better, sorted[i].box) > max_overlap; };
    if (std::ranges::any_of(rivals, hides_it)) continue;
    rivals.push_back(sorted[i].box);
    sorted[kept++] = sorted[i];
  }
  return kept;
}

}  // namespace

float overlap(const Box& a, const Box& b) {
  const float shared = shared_area(a, b);
  return shared == 0 ? 0 : shared / (area_of(a) + area_of(b) - shared);
}

void suppress(std::vector<Candidate>& candidates, float max_overlap, std::size_t limit) {
  std::ranges::stable_sort(candidates, std::greater{}, &Candidate::score);
  std::size_t kept = std::min(candidates.size(), limit);
  if (max_overlap < 1)
    kept = (kept > few_boxes ? keep_by_trees : keep_by_comparing)(candidates, max_overlap, limit);
  candidates.resize(kept);
}

}  // namespace inferry::kernels
