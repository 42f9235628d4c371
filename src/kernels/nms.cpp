#include "kernels/nms.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <unordered_map>

#include "kernels/rotated.h"

namespace inferry::kernels {
namespace {

using detail::area;

/// Up to so many kept boxes, comparing each candidate with them all is faster than building a tree.
constexpr std::size_t few_boxes = 512;

float width_of(const Box& box) { return box.x2 - box.x1; }
float height_of(const Box& box) { return box.y2 - box.y1; }

/// A k-d tree over the sizes and places of boxes, which finds those that a box overlaps without looking at
/// the others.
class BoxTree {
 public:
  struct Entry {
    Box box;
    std::size_t index;
  };

  explicit BoxTree(std::vector<Entry> entries) : entries_(std::move(entries)) { build(0, entries_); }

  /// Sets the marks of the boxes whose IoU with `box` passes `max_iou`, and forgets them.
  void mark(const Box& box, float max_iou, std::vector<bool>& marks) {
    visit(0, entries_, {box, max_iou, marks});
  }

 private:
  static constexpr std::size_t leaf_size = 16;
  static constexpr float infinity = std::numeric_limits<float>::infinity();

  /// Of the unmarked boxes under a node.
  struct Bounds {
    Box hull{infinity, infinity, -infinity, -infinity};
    float least_area = infinity;
    float most_width = 0;
    float most_height = 0;

    static Bounds of(const Box& box) { return {box, area(box), width_of(box), height_of(box)}; }

    Bounds with(const Bounds& other) const {
      return {{std::min(hull.x1, other.hull.x1), std::min(hull.y1, other.hull.y1),
               std::max(hull.x2, other.hull.x2), std::max(hull.y2, other.hull.y2)},
              std::min(least_area, other.least_area),
              std::max(most_width, other.most_width),
              std::max(most_height, other.most_height)};
    }

    /// It errs on the high side of any rounding.
    bool may_overlap(const Box& box, float max_iou) const {
      const Box common = detail::intersection(hull, box);
      if (width_of(common) <= 0 || height_of(common) <= 0) return false;
      const float shared = std::min(width_of(common), most_width) * std::min(height_of(common), most_height);
      return shared * 1.001F > max_iou * (area(box) + std::max(least_area - shared, 0.0F));
    }
  };

  struct Query {
    Box box;
    float max_iou;
    std::vector<bool>& marks;
  };

  using Axis = float (*)(const Box& box);

  /// Boxes of unlike sizes are parted first, since they overlap little wherever they lie. A sample decides.
  static Axis axis_to_split(std::span<const Entry> entries) {
    Bounds sample;
    float least_width = infinity;
    float least_height = infinity;
    for (std::size_t i = 0; i < entries.size(); i += entries.size() / leaf_size) {
      sample = sample.with(Bounds::of(entries[i].box));
      least_width = std::min(least_width, width_of(entries[i].box));
      least_height = std::min(least_height, height_of(entries[i].box));
    }
    const float width_ratio = sample.most_width / least_width;
    const float height_ratio = sample.most_height / least_height;
    const float across = width_of(sample.hull) / sample.most_width;
    const float down = height_of(sample.hull) / sample.most_height;
    if (std::max(width_ratio, height_ratio) > std::min(4.0F, std::max(across, down)))
      return width_ratio > height_ratio ? width_of : height_of;
    if (across > down) return [](const Box& box) { return box.x1; };
    return [](const Box& box) { return box.y1; };
  }

  /// Node `n` has the children `2n + 1` and `2n + 2`, with the two halves of its entries.
  void build(std::size_t node, std::span<Entry> entries) {
    if (node >= nodes_.size()) nodes_.resize(node + 1);
    if (entries.size() <= leaf_size) {
      for (const Entry& entry : entries) nodes_[node] = nodes_[node].with(Bounds::of(entry.box));
      return;
    }
    const std::size_t half = entries.size() / 2;
    const Axis axis = axis_to_split(entries);
    std::nth_element(entries.begin(), entries.begin() + static_cast<std::ptrdiff_t>(half), entries.end(),
                     [&](const Entry& a, const Entry& b) { return axis(a.box) < axis(b.box); });
    build(2 * node + 1, entries.first(half));
    build(2 * node + 2, entries.subspan(half));
    nodes_[node] = nodes_[2 * node + 1].with(nodes_[2 * node + 2]);
  }

  void visit(std::size_t node, std::span<const Entry> entries, const Query& query) {
    if (!nodes_[node].may_overlap(query.box, query.max_iou)) return;
    if (entries.size() > leaf_size) {
      visit(2 * node + 1, entries.first(entries.size() / 2), query);
      visit(2 * node + 2, entries.subspan(entries.size() / 2), query);
      nodes_[node] = nodes_[2 * node + 1].with(nodes_[2 * node + 2]);
      return;
    }
    Bounds rest;
    for (const auto& [box, index] : entries) {
      if (query.marks[index]) continue;
      if (iou(query.box, box) > query.max_iou) {
        query.marks[index] = true;
      } else {
        rest = rest.with(Bounds::of(box));
      }
    }
    nodes_[node] = rest;
  }

  std::vector<Entry> entries_;
  std::vector<Bounds> nodes_;
};

/// Any other box overlaps nothing.
bool has_area(const Box& box) { return box.x2 > box.x1 && box.y2 > box.y1 && std::isfinite(area(box)); }

int group_of(const Candidate& candidate, bool agnostic) { return agnostic ? 0 : candidate.class_id; }

/// Each of these moves the boxes that it keeps to the front, and returns how many they are.
std::size_t keep_by_trees(std::vector<Candidate>& sorted, float max_iou, std::size_t limit, bool agnostic) {
  std::unordered_map<int, std::vector<BoxTree::Entry>> by_class;
  for (std::size_t i = 0; i < sorted.size(); ++i) {
    if (has_area(sorted[i].box)) by_class[group_of(sorted[i], agnostic)].push_back({sorted[i].box, i});
  }
  std::unordered_map<int, BoxTree> trees;
  for (auto& [class_id, entries] : by_class) trees.emplace(class_id, std::move(entries));

  std::vector<bool> hidden(sorted.size());
  std::size_t kept = 0;
  for (std::size_t i = 0; i < sorted.size() && kept < limit; ++i) {
    if (hidden[i]) continue;
    if (has_area(sorted[i].box)) trees.at(group_of(sorted[i], agnostic)).mark(sorted[i].box, max_iou, hidden);
    sorted[kept++] = sorted[i];
  }
  return kept;
}

std::size_t keep_by_comparing(std::vector<Candidate>& sorted, float max_iou, std::size_t limit,
                              bool agnostic) {
  std::unordered_map<int, std::vector<Box>> kept_by_class;
  std::size_t kept = 0;
  for (std::size_t i = 0; i < sorted.size() && kept < limit; ++i) {
    std::vector<Box>& rivals = kept_by_class[group_of(sorted[i], agnostic)];
    const auto hides_it = [&](const Box& better) { return iou(better, sorted[i].box) > max_iou; };
    if (std::ranges::any_of(rivals, hides_it)) continue;
    rivals.push_back(sorted[i].box);
    sorted[kept++] = sorted[i];
  }
  return kept;
}

}  // namespace

void suppress(std::vector<Candidate>& candidates, float max_iou, std::size_t limit, bool agnostic) {
  std::ranges::stable_sort(candidates, std::greater{}, &Candidate::score);
  std::size_t kept = std::min(candidates.size(), limit);
  if (max_iou < 1 && kept > 0) {
    const auto keep_upright = kept > few_boxes ? keep_by_trees : keep_by_comparing;
    kept = (candidates[0].rotation ? keep_rotated : keep_upright)(candidates, max_iou, limit, agnostic);
  }
  candidates.resize(kept);
}

}  // namespace inferry::kernels
