// NanoDet, NanoDet-Plus and PicoDet. A cell has the classes' scores, and bins for its distance to each side
// of a box. They differ in where a cell's point is, and in the pictures that they take.
#include <fmt/format.h>

#include "config/recipe_keys.h"
#include "families/decoding/distributions.h"
#include "families/grids/bins.h"

namespace inferry::families {
namespace grids {
namespace {

Recipe picodet_recipe() {
  Recipe usual{.resize = Resize::stretch, .color = ColorOrder::rgb, .conf = 0.4F, .iou = 0.5F};
  fill_from(usual, imagenet_range());
  return usual;
}

Recipe nanodet_recipe(bool is_plus) {
  Recipe usual{.resize = is_plus ? Resize::stretch : Resize::letterbox,
               .color = ColorOrder::bgr,
               .mean = {{103.53F, 116.28F, 123.675F}},
               .std = {{57.375F, 57.12F, 58.395F}},
               .conf = 0.35F,
               .iou = 0.5F};
  if (!is_plus) usual.pad = 0;
  return usual;
}

/// PicoDet's backbones have hard activations, and NanoDet's have leaky ones.
bool has_picodet_ops(const ModelFacts& facts) {
  return facts.traits.ops.contains("HardSigmoid") || facts.traits.ops.contains("HardSwish");
}

/// Only NanoDet's exporter joins scores and bins, and only PicoDet's usually has a fourth grid apart.
Head nanodet_or_picodet(const ModelFacts& facts, const Blocks& way) {
  if (way[0].slices.size() == 1) return Head::nanodet;
  if (has_picodet_ops(facts)) return Head::picodet;
  return level_count(way) < 4 || facts.traits.ops.contains("LeakyRelu") ? Head::nanodet : Head::picodet;
}

/// One table of scores and one of bins are what a YOLOv8 gives that is cut before its last steps.
bool may_be_nanodet(const Blocks& way, const Recipe& stated) {
  const std::vector<std::int64_t> channels = way[0].channels();
  if (level_count(way) < 2 || channels.size() > 2) return false;
  if (channels.size() == 1) return channels[0] > 4 * fewest_bins;
  return (way.size() > 1 || stated.head) && std::ranges::any_of(channels, may_be_bins);
}

/// Scores from a sigmoid and then bins from a convolution, on each grid.
bool has_nanodet_origins(const ModelFacts& facts, const Blocks& way) {
  if (way[0].slices.size() == 2) return !way[0].slices[0].is_map() && ends_in_sigmoids(facts, way.size());
  return joins(facts, {"Sigmoid", "Conv"});
}

/// Whether other families give such maps too. NanoDet's and PicoDet's exporters write tables.
bool settle_nanodet_maps(Attempt& attempt, std::int64_t classes, std::int64_t bins) {
  if (attempt.stated.head || bins == 8) return true;
  if (bins == 16 || bins == 17) return false;  // YOLOv8 and PP-YOLOE
  return classes % bins != 0 ||
         attempt.doubt(fmt::format(
             "its maps may hold {0} bins for each side of a box, or the boxes of {0} anchors", bins));
}

bool read_nanodet(Attempt& attempt) {
  const bool is_joined = attempt.blocks[0].slices.size() == 1;
  if (!(is_joined ? cut_scores_from_bins(attempt) : order_scores_and_bins(attempt))) return false;
  const Parts scores = attempt.probed(0);
  const Parts bins = attempt.probed(1);
  if (!attempt.settle_sigmoid(scores)) return false;
  const bool are_raw = !are_softmaxed_bins(bins);
  const bool are_usual = are_idle(scores) && !(are_raw && are_probabilities(bins)) && !follows_rows(bins);
  if (!are_usual && !attempt.is_trusted) return false;
  if (!is_joined && attempt.blocks[0].slices[0].is_map() &&
      !settle_nanodet_maps(attempt, scores[0].channels, bins[0].channels / 4))
    return false;

  const bool is_picodet = attempt.match.defaults.head == Head::picodet;
  const bool is_plus = !is_picodet && is_joined && level_count(attempt.blocks) >= 4;
  if (!attempt.stated.head && !is_joined) {
    attempt.match.assumptions.push_back(
        fmt::format("has outputs that NanoDet and PicoDet share; if it is {}",
                    is_picodet ? "a NanoDet, give --head nanodet" : "a PicoDet, give --head picodet"));
  }
  attempt.assume_recipe(is_picodet ? "a PicoDet head"
                        : is_plus  ? "a NanoDet-Plus head"
                                   : "a NanoDet head",
                        is_picodet ? picodet_recipe() : nanodet_recipe(is_plus));
  // NanoDet-Plus measures from a cell's corner, and the others from its centre. The first NanoDet, which kept
  // scores and bins apart, numbered the centres of pixels.
  const float strides = is_plus ? 0 : 0.5F;
  const float pixels = is_picodet || is_joined ? 0 : -0.5F;
  const auto box = [=](const Table& table, std::int64_t row) {
    const Cell cell = table.cell(row);
    return from_distances((cell.x + strides) * cell.stride + pixels,
                          (cell.y + strides) * cell.stride + pixels,
                          distances_of(table.parts[1], row, are_raw), cell.stride);
  };
  return attempt.accept(scores[0].channels, {.box = box});
}

bool read_decoded_picodet(Attempt& attempt) {
  const Parts scores = attempt.probed(0);
  const Parts boxes = attempt.probed(1);
  if (!are_corners(boxes) || are_probabilities(boxes) || !attempt.settle_sigmoid(scores)) return false;
  if (!are_idle(scores) && !attempt.is_trusted) return false;
  attempt.assume_recipe("a PicoDet head", picodet_recipe());
  const auto box = [](const Table& table, std::int64_t row) { return box_in(table.parts[1], row, true); };
  return attempt.accept(scores[0].channels, {.box = box});
}

/// Corners as [1,N,4] and scores as [1,C,N]. With three grids they are PP-YOLOE's.
std::vector<Match> match_decoded_picodet(const ModelFacts& facts, const Recipe& stated,
                                         const std::vector<Blocks>& joined) {
  if (!may_be(Head::picodet, facts, stated) || facts.outputs.size() != 2) return {};
  std::vector<Blocks> ways;
  for (Blocks way : joined) {
    std::vector<Slice>& slices = way[0].slices;
    for (int turn = 0; turn < 2; ++turn, std::swap(slices[0], slices[1])) {
      const bool is_paddles = slices[0].channel_axis < slices[1].channel_axis && level_count(way) == 4;
      if (slices[1].channels == 4 && (is_paddles || stated.head)) ways.push_back(way);
    }
  }
  return match_ways(facts, stated, {Head::picodet, has_picodet_ops(facts) ? Clue::graph : Clue::grid}, ways,
                    read_decoded_picodet);
}

}  // namespace
}  // namespace grids

std::vector<Match> match_nanodet(const ModelFacts& facts, const Recipe& stated) {
  if (!grids::may_be(Head::nanodet, facts, stated) && !grids::may_be(Head::picodet, facts, stated)) return {};
  std::vector<grids::Blocks> ways = grids::joined_grids(facts.outputs, facts.size);
  if (auto decoded = grids::match_decoded_picodet(facts, stated, ways); !decoded.empty()) return decoded;
  std::ranges::move(grids::separate_grids(facts.outputs, facts.size), std::back_inserter(ways));
  std::erase_if(ways, [&](const grids::Blocks& way) { return !grids::may_be_nanodet(way, stated); });
  if (ways.empty()) return {};
  const grids::Claim claim{stated.head.value_or(grids::nanodet_or_picodet(facts, ways[0])),
                           grids::has_nanodet_origins(facts, ways[0]) ? Clue::graph : Clue::grid};
  return grids::match_ways(facts, stated, claim, ways, grids::read_nanodet);
}

}  // namespace inferry::families
