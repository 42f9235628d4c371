// InsightFace's SCRFD. Each grid has a score, the distances to a face's sides, and maybe its landmarks.
#include "families/grids/attempt.h"

namespace inferry::families {
namespace grids {
namespace {

/// Anchors are rows of their own in the exporter's tables, and share the channels of a convolution's maps.
std::vector<Blocks> scrfd_ways(const ModelFacts& facts, const Recipe& stated) {
  std::vector<Blocks> ways = separate_grids(facts.outputs, facts.size, 2);
  for (const Blocks& way : separate_grids(facts.outputs, facts.size)) {
    const std::vector<std::int64_t> channels = way[0].channels();
    const bool has_two =
        channels[0] == 2 && std::ranges::all_of(channels, [](auto count) { return count % 2 == 0; });
    ways.push_back(has_two ? split_anchors(way, 2, channels.size()) : way);
  }
  std::erase_if(ways, [&](const Blocks& way) {
    using Channels = std::vector<std::int64_t>;
    const Channels channels = way[0].channels();
    const std::int64_t points = stated.keypoints ? (*stated.keypoints)[0] : 5;
    const bool fits = channels == Channels{1, 4} || channels == Channels{1, 4, 10} ||
                      (points > 2 && channels == Channels{1, 4, 2 * points});
    // Maps of one anchor are what YOLOv6 and YOLO26 give for one class.
    const bool is_yolos = way[0].slices[0].is_map() && way.back().anchor == 0 && channels.size() == 2;
    return !fits || level_count(way) < 3 || (is_yolos && !stated.head);
  });
  return ways;
}

Box scrfd_box(const Table& table, std::int64_t row) {
  const Cell cell = table.cell(row);
  return from_distances(cell.x * cell.stride, cell.y * cell.stride, box_in(table.parts[1], row, true),
                        cell.stride);
}

bool read_scrfd(Attempt& attempt) {
  const Parts scores = attempt.probed(0);
  const Parts boxes = attempt.probed(1);
  const bool has_landmarks = attempt.blocks[0].slices.size() == 3;
  if (!attempt.settle_sigmoid(scores)) return false;
  // A grid is given faces of a few strides, and its distances count those.
  const bool are_usual = are_idle(scores) && are_mostly_within(boxes, -0.5F, 24) && !follows_rows(boxes) &&
                         (!has_landmarks || are_mostly_within(attempt.probed(2), -24, 24));
  if (!are_usual && !attempt.is_trusted) return false;
  if (attempt.blocks[0].slices[0].is_map() && attempt.blocks.back().anchor == 0 &&
      !attempt.doubt("a YOLO with keypoints has the same maps as an SCRFD with one anchor"))
    return false;

  Recipe usual{.resize = Resize::letterbox,
               .pad = 0,
               .color = ColorOrder::rgb,
               .mean = {{127.5F, 127.5F, 127.5F}},
               .std = {{128, 128, 128}},
               .conf = 0.5F,
               .iou = 0.4F};
  if (!has_landmarks || attempt.blocks[0].slices[2].channels == 10) usual.labels = {"face"};
  attempt.assume_recipe("an SCRFD head", usual);
  Coding coding{.box = scrfd_box};
  if (has_landmarks) coding.landmarks = from_cell_corner;
  return attempt.accept(1, coding);
}

}  // namespace
}  // namespace grids

std::vector<Match> match_scrfd(const ModelFacts& facts, const Recipe& stated) {
  if (!grids::may_be(Head::scrfd, facts, stated)) return {};
  const std::vector<grids::Blocks> ways = grids::scrfd_ways(facts, stated);
  if (ways.empty()) return {};
  const std::vector<grids::Slice>& slices = ways[0][0].slices;
  const Clue clue = grids::ends_in_sigmoids(facts, grids::level_count(ways[0])) ? Clue::graph : Clue::grid;
  const int landmarks = slices.size() == 3 ? static_cast<int>(slices[2].channels / 2) : 0;
  return grids::match_ways(facts, stated, {Head::scrfd, clue, landmarks}, ways, grids::read_scrfd);
}

}  // namespace inferry::families
