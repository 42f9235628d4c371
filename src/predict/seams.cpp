#include "predict/seams.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numeric>
#include <tuple>

#include "core/data/mask.h"
#include "core/data/places.h"
#include "core/data/quadrilateral.h"
#include "families/decoding/selection.h"
#include "inferry/matching.h"
#include "kernels/rotated.h"

namespace inferry::predict {
namespace {

constexpr double least_likeness = 0.5;

/// What still ends at a seam, and lies so far within a larger object of its class, is a part of that.
constexpr double least_share_of_part = 0.8;

std::array<float, 4> sides_of(const Box& box) { return {box.x1, box.y1, box.x2, box.y2}; }

Detection as_object(const Rect& region) {
  const auto at = [](int pixel) { return static_cast<float>(pixel); };
  return {.box = {at(region.x), at(region.y), at(region.x + region.width), at(region.y + region.height)}};
}

Quadrilateral outline_of(const Detection& object) {
  const auto [x1, y1, x2, y2] = sides_of(object.box);
  Quadrilateral outline{{{x1, y1}, {x2, y1}, {x2, y2}, {x1, y2}}};
  if (object.corners.size() != outline.size()) return outline;
  for (std::size_t i = 0; i < outline.size(); ++i) outline[i] = {object.corners[i][0], object.corners[i][1]};
  return outline;
}

double area_of(const Detection& object) {
  const auto [a, b, c, d] = outline_of(object);
  return std::abs((c[0] - a[0]) * (d[1] - b[1]) - (c[1] - a[1]) * (d[0] - b[0])) / 2;
}

double shared_area(const Detection& a, const Detection& b) {
  const double overlap = a.corners.empty() && b.corners.empty()
                             ? iou<double>(a.box, b.box)
                             : iou_of_outlines(outline_of(a), outline_of(b));
  return overlap * (area_of(a) + area_of(b)) / (1 + overlap);
}

/// An object, or a part of one, as a region showed it.
struct Piece {
  Detection object;
  std::size_t region = 0;
  std::array<bool, 4> is_cut{};  // By `sides_of`.

  bool ends_at_seam() const { return is_cut != std::array<bool, 4>{}; }
};

using Pieces = std::vector<Piece>;

Piece piece_of(Detection object, std::span<const Rect> regions, std::size_t region) {
  const auto own = sides_of(object.box);
  const auto edges = sides_of(as_object(regions[region]).box);
  const auto outer = sides_of(as_object(regions[0]).box);
  Piece piece{std::move(object), region};
  for (std::size_t side = 0; side < own.size(); ++side) {
    const float slack = 2 + 0.01F * (edges[side % 2 + 2] - edges[side % 2]);
    const float room = side < 2 ? own[side] - edges[side] : edges[side] - own[side];
    piece.is_cut[side] = edges[side] != outer[side] && room < slack;
  }
  return piece;
}

/// Calls `visit` with the positions of each two whose boxes overlap, and whose classes may be one object's.
template <class Visit>
void for_each_overlap(const Pieces& pieces, bool agnostic, const Visit& visit) {
  std::vector<std::size_t> order(pieces.size());
  std::iota(order.begin(), order.end(), std::size_t{0});
  std::ranges::stable_sort(order, {}, [&](std::size_t i) { return pieces[i].object.box.x1; });
  for (auto left = order.begin(); left != order.end(); ++left) {
    const Detection& a = pieces[*left].object;
    for (auto right = left + 1; right != order.end() && pieces[*right].object.box.x1 < a.box.x2; ++right) {
      const Detection& b = pieces[*right].object;
      if (b.box.y1 >= a.box.y2 || a.box.y1 >= b.box.y2) continue;
      if (agnostic || (a.class_id == b.class_id && a.label == b.label)) visit(*left, *right);
    }
  }
}

double likeness_of(const Piece& a, const Piece& b, std::span<const Rect> regions) {
  const Detection both{
      .box = detail::intersection(as_object(regions[a.region]).box, as_object(regions[b.region]).box)};
  if (both.box.x2 <= both.box.x1 || both.box.y2 <= both.box.y1) return 0;
  const double of_a = shared_area(a.object, both);
  const double of_b = shared_area(b.object, both);
  const double shared = std::min({shared_area(a.object, b.object), of_a, of_b});
  return shared > 0 ? shared / (of_a + of_b - shared) : 0;
}

/// The likest join first. Two of one region never do, since the model has told them apart.
std::vector<Pieces> group_pieces(Pieces pieces, std::span<const Rect> regions, bool agnostic) {
  std::vector<std::tuple<double, std::size_t, std::size_t>> pairs;
  for_each_overlap(pieces, agnostic, [&](std::size_t i, std::size_t j) {
    if (pieces[i].region == pieces[j].region) return;
    const double likeness = likeness_of(pieces[i], pieces[j], regions);
    if (likeness > least_likeness) pairs.emplace_back(-likeness, i, j);
  });
  std::ranges::sort(pairs);

  std::vector<std::size_t> group_of(pieces.size());
  std::vector<std::vector<std::size_t>> members(pieces.size());
  for (std::size_t i = 0; i < pieces.size(); ++i) members[group_of[i] = i] = {i};
  for (const auto& [rank, i, j] : pairs) {
    std::vector<std::size_t>& kept = members[group_of[i]];
    std::vector<std::size_t>& joining = members[group_of[j]];
    const auto share_region = [&](std::size_t a, std::size_t b) {
      return pieces[a].region == pieces[b].region;
    };
    if (std::ranges::find_first_of(kept, joining, share_region) != kept.end()) continue;
    for (const std::size_t member : joining) group_of[kept.emplace_back(member)] = group_of[i];
    joining.clear();
  }
  std::vector<Pieces> groups;
  for (const std::vector<std::size_t>& positions : members) {
    if (!positions.empty()) groups.emplace_back();
    for (const std::size_t i : positions) groups.back().push_back(std::move(pieces[i]));
  }
  return groups;
}

Mask joined_mask(const Pieces& group, Size size) {
  std::vector<std::array<int, 3>> stretches;
  for (const Piece& piece : group) {
    if (!piece.object.mask) continue;
    for_each_stretch(*piece.object.mask, [&](int x, int top, int bottom) {
      stretches.push_back({x, top, bottom});
    });
  }
  std::ranges::sort(stretches);
  MaskBuilder mask(size);
  int column = -1;
  int reached = 0;
  for (const auto& [x, top, bottom] : stretches) {
    if (x != column) reached = 0;
    if (bottom > reached) mask.add(x, std::max(top, reached), bottom);
    column = x;
    reached = std::max(reached, bottom);
  }
  return mask.finish();
}

/// Around all the pieces, in the direction of the largest.
void join_corners(const Pieces& group, Detection& joined) {
  using Place = std::complex<double>;
  const auto area = [](const Piece& piece) { return area_of(piece.object); };
  joined.angle = std::ranges::max_element(group, {}, area)->object.angle;
  const Place along = std::polar(1.0, double{joined.angle.value_or(0)});
  Place least(HUGE_VAL, HUGE_VAL);
  Place most = -least;
  for (const Piece& piece : group) {
    for (const auto& [x, y] : outline_of(piece.object)) {
      const Place at = Place(x, y) / along;
      least = {std::min(least.real(), at.real()), std::min(least.imag(), at.imag())};
      most = {std::max(most.real(), at.real()), std::max(most.imag(), at.imag())};
    }
  }
  const auto corner = [&](Place across, Place down) {
    const Place at = Place(across.real(), down.imag()) * along;
    return std::array{static_cast<float>(at.real()), static_cast<float>(at.imag())};
  };
  const kernels::Corners corners{corner(least, least), corner(most, least), corner(most, most),
                                 corner(least, most)};
  joined.corners.assign(corners.begin(), corners.end());
  joined.box = kernels::enclosing(corners);
}

/// For an object that no region shows whole. The best piece comes first.
Piece join_pieces(const Pieces& group, const Box& hull) {
  Piece joined{group[0].object};
  Detection& object = joined.object;
  object.box = hull;
  for (const Piece& piece : group) {
    const std::vector<Keypoint>& points = piece.object.keypoints;
    for (std::size_t i = 0; i < std::min(points.size(), object.keypoints.size()); ++i) {
      if (points[i].score > object.keypoints[i].score) object.keypoints[i] = points[i];
    }
    for (std::size_t side = 0; side < joined.is_cut.size(); ++side)
      joined.is_cut[side] |= piece.is_cut[side] && sides_of(piece.object.box)[side] == sides_of(hull)[side];
  }
  if (group.size() > 1 && object.mask) object.mask = joined_mask(group, object.mask->size);
  if (group.size() > 1 && !object.corners.empty()) join_corners(group, object);
  return joined;
}

Piece object_of(Pieces group, std::span<const Rect> regions, float conf) {
  std::ranges::stable_sort(group, std::greater{}, [](const Piece& piece) { return piece.object.score; });
  // Doubtful ones come only with tracking and the like, which must not change a confident box.
  if (group[0].object.score > conf)
    std::erase_if(group, [&](const Piece& piece) { return piece.object.score <= conf; });
  Box hull = group[0].object.box;
  for (const Piece& piece : group) hull = hull_around(hull, piece.object.box);
  const auto is_whole = [&](const Piece& piece) {
    return piece.region == 0 ||
           (!piece.ends_at_seam() && iou(hull, as_object(regions[piece.region]).box, true) > 0.9F);
  };
  // A tile shows it in more detail than the whole picture does.
  auto best =
      std::ranges::find_if(group, [&](const Piece& piece) { return piece.region > 0 && is_whole(piece); });
  if (best == group.end()) best = std::ranges::find_if(group, is_whole);
  if (best == group.end()) return join_pieces(group, hull);
  best->object.score = group[0].object.score;
  best->object.class_id = group[0].object.class_id;
  best->object.label = group[0].object.label;
  return std::move(*best);
}

}  // namespace

std::vector<Detection> merge_across_seams(std::span<const Rect> regions,
                                          std::vector<std::vector<Detection>> found, const Recipe& recipe) {
  const bool agnostic = recipe.agnostic.value_or(false);
  const float conf = recipe.conf.value_or(0);
  Pieces pieces;
  for (std::size_t region = 0; region < regions.size(); ++region) {
    for (Detection& object : found[region]) pieces.push_back(piece_of(std::move(object), regions, region));
  }
  Pieces objects;
  for (Pieces& group : group_pieces(std::move(pieces), regions, agnostic))
    objects.push_back(object_of(std::move(group), regions, conf));
  std::ranges::stable_sort(objects, std::greater{}, [](const Piece& piece) { return piece.object.score; });

  const auto is_part_of = [&](const Piece& part, const Detection& whole) {
    const double area = area_of(part.object);
    return part.ends_at_seam() && (whole.score > conf || whole.score >= part.object.score) &&
           area < area_of(whole) && shared_area(part.object, whole) > least_share_of_part * area;
  };
  const float max_iou = families::max_iou_of(recipe);
  std::vector<bool> goes(objects.size());
  for_each_overlap(objects, agnostic, [&](std::size_t i, std::size_t j) {
    const auto [better, worse] = std::minmax(i, j);
    if (goes[i] || goes[j]) return;
    if (is_part_of(objects[better], objects[worse].object)) {
      goes[better] = true;
    } else {
      goes[worse] = is_part_of(objects[worse], objects[better].object) ||
                    iou(objects[i].object, objects[j].object) > max_iou;
    }
  });
  std::vector<Detection> merged;
  for (std::size_t i = 0; i < objects.size(); ++i) {
    if (!goes[i]) merged.push_back(std::move(objects[i].object));
  }
  return merged;
}

}  // namespace inferry::predict
