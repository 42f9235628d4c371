#include "kernels/rotated.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <unordered_map>

#include "core/data/quadrilateral.h"

namespace inferry::kernels {
namespace rotated {
namespace {

using Point = std::array<double, 2>;

/// A rotated box as its own system of coordinates.
struct Rectangle {
  Point centre;
  Point half;  ///< Of its width and height.
  double cos;
  double sin;

  explicit Rectangle(const Candidate& from)
      : centre{(double{from.box.x1} + from.box.x2) / 2, (double{from.box.y1} + from.box.y2) / 2},
        half{from.rotation->width / 2.0, from.rotation->height / 2.0},
        cos(std::cos(double{from.rotation->angle})),
        sin(std::sin(double{from.rotation->angle})) {}

  double area() const { return 4 * half[0] * half[1]; }
  bool has_area() const {
    return half[0] > 0 && half[1] > 0 && std::isfinite(area() + centre[0] + centre[1]);
  }

  Point corner(int index) const {
    const double x = index == 1 || index == 2 ? half[0] : -half[0];
    const double y = index >= 2 ? half[1] : -half[1];
    return {centre[0] + x * cos - y * sin, centre[1] + x * sin + y * cos};
  }

  Quadrilateral outline() const { return {corner(0), corner(1), corner(2), corner(3)}; }

  Point to_own(const Point& point) const {
    const double x = point[0] - centre[0];
    const double y = point[1] - centre[1];
    return {x * cos + y * sin, y * cos - x * sin};
  }
};

struct Entry {
  Rectangle rectangle;
  Box hull;
  std::size_t index;
};

/// Of some boxes. Slanted ones may lie far apart for all that their hulls overlap, so their centres count
/// too.
struct Extent {
  std::size_t count = 0;
  Box hull{};
  Point least{};  ///< Of the centres, and of the areas.
  Point most{};
  double least_area = 0;
  double most_area = 0;

  static Extent of(const Entry& entry) {
    const Rectangle& its = entry.rectangle;
    return {1, entry.hull, its.centre, its.centre, its.area(), its.area()};
  }

  Extent with(const Extent& other) const {
    if (count == 0 || other.count == 0) return count == 0 ? other : *this;
    return {count + other.count,
            {std::min(hull.x1, other.hull.x1), std::min(hull.y1, other.hull.y1),
             std::max(hull.x2, other.hull.x2), std::max(hull.y2, other.hull.y2)},
            {std::min(least[0], other.least[0]), std::min(least[1], other.least[1])},
            {std::max(most[0], other.most[0]), std::max(most[1], other.most[1])},
            std::min(least_area, other.least_area),
            std::max(most_area, other.most_area)};
  }

  /// A box that has a share t of its area within another has its centre within that one, enlarged by 1/t - 1
  /// if that is over 1.
  bool may_overlap(const Entry& entry, double max_iou) const {
    const Rectangle& its = entry.rectangle;
    const Box common = detail::intersection(hull, entry.hull);
    if (count == 0 || common.x2 <= common.x1 || common.y2 <= common.y1) return false;
    if (max_iou <= 0) return true;
    if (most_area < max_iou * its.area() || its.area() < max_iou * least_area) return false;
    const double reach = 1.001 * std::max(1.0, 1 / max_iou - 1);
    const Point middle = its.to_own({(least[0] + most[0]) / 2, (least[1] + most[1]) / 2});
    const double across = (most[0] - least[0]) / 2;
    const double down = (most[1] - least[1]) / 2;
    return std::abs(middle[0]) <=
               reach * its.half[0] + across * std::abs(its.cos) + down * std::abs(its.sin) &&
           std::abs(middle[1]) <= reach * its.half[1] + across * std::abs(its.sin) + down * std::abs(its.cos);
  }
};

/// A k-d tree over the centres of rotated boxes.
class Tree {
 public:
  explicit Tree(std::vector<Entry> entries) : entries_(std::move(entries)) { build(0, entries_); }

  /// Sets the marks of the boxes whose IoU with `entry` passes `max_iou`, and forgets them.
  void mark(const Entry& entry, float max_iou, std::vector<bool>& marks) {
    visit(0, entries_, {entry, max_iou, marks});
  }

 private:
  static constexpr std::size_t leaf_size = 16;

  struct Query {
    const Entry& entry;
    float max_iou;
    std::vector<bool>& marks;
  };

  /// Node `n` has the children `2n + 1` and `2n + 2`, with the two halves of its entries.
  void build(std::size_t node, std::span<Entry> entries) {
    if (node >= nodes_.size()) nodes_.resize(node + 1);
    Extent all;
    for (const Entry& entry : entries) all = all.with(Extent::of(entry));
    nodes_[node] = all;
    if (entries.size() <= leaf_size) return;
    const int axis = all.most[0] - all.least[0] > all.most[1] - all.least[1] ? 0 : 1;
    const std::size_t half = entries.size() / 2;
    std::nth_element(
        entries.begin(), entries.begin() + static_cast<std::ptrdiff_t>(half), entries.end(),
        [&](const Entry& a, const Entry& b) { return a.rectangle.centre[axis] < b.rectangle.centre[axis]; });
    build(2 * node + 1, entries.first(half));
    build(2 * node + 2, entries.subspan(half));
  }

  void visit(std::size_t node, std::span<const Entry> entries, const Query& query) {
    if (!nodes_[node].may_overlap(query.entry, query.max_iou)) return;
    if (entries.size() > leaf_size) {
      visit(2 * node + 1, entries.first(entries.size() / 2), query);
      visit(2 * node + 2, entries.subspan(entries.size() / 2), query);
      nodes_[node] = nodes_[2 * node + 1].with(nodes_[2 * node + 2]);
      return;
    }
    Extent rest;
    for (const Entry& entry : entries) {
      if (query.marks[entry.index]) continue;
      const Extent its = Extent::of(entry);
      if (its.may_overlap(query.entry, query.max_iou) &&
          iou_of_outlines(query.entry.rectangle.outline(), entry.rectangle.outline()) > query.max_iou) {
        query.marks[entry.index] = true;
      } else {
        rest = rest.with(its);
      }
    }
    nodes_[node] = rest;
  }

  std::vector<Entry> entries_;
  std::vector<Extent> nodes_;
};

}  // namespace
}  // namespace rotated

void rotate(Candidate& candidate, float angle) {
  const Box& box = candidate.box;
  candidate.rotation = Rotation{box.x2 - box.x1, box.y2 - box.y1, angle};
  candidate.box = enclosing(corners_of(candidate));
}

Corners corners_of(const Candidate& candidate) {
  const rotated::Rectangle rectangle(candidate);
  Corners corners{};
  for (int i = 0; i < 4; ++i) {
    const auto [x, y] = rectangle.corner(i);
    corners[i] = {static_cast<float>(x), static_cast<float>(y)};
  }
  return corners;
}

Box enclosing(const Corners& corners) {
  const auto [x1, x2] = std::minmax({corners[0][0], corners[1][0], corners[2][0], corners[3][0]});
  const auto [y1, y2] = std::minmax({corners[0][1], corners[1][1], corners[2][1], corners[3][1]});
  return {x1, y1, x2, y2};
}

std::size_t keep_rotated(std::vector<Candidate>& sorted, float max_iou, std::size_t limit, bool agnostic) {
  const auto group = [&](std::size_t i) { return agnostic ? 0 : sorted[i].class_id; };
  const auto entry = [&](std::size_t i) {
    return rotated::Entry{rotated::Rectangle(sorted[i]), sorted[i].box, i};
  };
  std::unordered_map<int, std::vector<rotated::Entry>> by_class;
  for (std::size_t i = 0; i < sorted.size(); ++i) {
    if (const rotated::Entry one = entry(i); one.rectangle.has_area()) by_class[group(i)].push_back(one);
  }
  std::unordered_map<int, rotated::Tree> trees;
  for (auto& [class_id, entries] : by_class) trees.emplace(class_id, std::move(entries));

  std::vector<bool> hidden(sorted.size());
  std::size_t kept = 0;
  for (std::size_t i = 0; i < sorted.size() && kept < limit; ++i) {
    if (hidden[i]) continue;
    hidden[i] = true;
    if (const rotated::Entry one = entry(i); one.rectangle.has_area())
      trees.at(group(i)).mark(one, max_iou, hidden);
    sorted[kept++] = sorted[i];
  }
  return kept;
}

}  // namespace inferry::kernels
