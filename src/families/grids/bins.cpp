#include "families/grids/bins.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "config/labels.h"

namespace inferry::families::grids {
namespace {

constexpr std::int64_t usual_bin_channels = 32;

/// How much a slice looks like scores, the least first.
enum class Likeness { none, logits, probabilities, sigmoid };

Likeness likeness_of(const ModelFacts& facts, const Slice& slice, const Matrix& values) {
  if (facts.comes_from(facts.outputs[slice.output], "Sigmoid")) return Likeness::sigmoid;
  if (!are_probabilities({values})) return are_logits({values}) ? Likeness::logits : Likeness::none;
  return may_be_bins(slice.channels) && are_softmaxed_bins({values}) ? Likeness::none
                                                                     : Likeness::probabilities;
}

/// The classes that the labels count, if that leaves bins.
std::optional<std::int64_t> classes_by_labels(const Recipe& stated, std::int64_t channels,
                                              std::int64_t most) {
  for (std::int64_t classes = most; classes > 0; --classes) {
    if (may_be_bins(channels - classes) && labels_fit(stated.labels, classes)) return classes;
  }
  return std::nullopt;
}

}  // namespace

bool are_softmaxed_bins(const Parts& bins) {
  const std::int64_t count = bins[0].channels / 4;
  return std::ranges::all_of(std::array{0, 1, 2, 3}, [&](int side) {
    return are_softmaxed(channel_range(bins, side * count, count));
  });
}

bool order_scores_and_bins(Attempt& attempt) {
  const std::vector<std::int64_t> channels = attempt.blocks[0].channels();
  // Above zero where the first slice is the scores.
  std::vector<int> leans;
  int overall = 0;
  for (const Table& table : tables_of(attempt.blocks, attempt.facts.probe(), attempt.facts.size)) {
    const auto likeness = [&](std::size_t i) {
      return static_cast<int>(likeness_of(attempt.facts, table.block->slices[i], table.parts[i]));
    };
    overall += leans.emplace_back(likeness(0) - likeness(1));
  }
  if (may_be_bins(channels[0]) != may_be_bins(channels[1])) overall = may_be_bins(channels[1]) ? 1 : -1;
  // Exporters put the scores first, and most models have eight bins.
  const int usual = channels[0] == usual_bin_channels && channels[1] != usual_bin_channels ? -1 : 1;
  for (std::size_t i = 0; i < leans.size(); ++i) {
    // Slices of equal width may be in another order on each grid.
    const int lean = channels[0] == channels[1] ? leans[i] : overall;
    if (lean == 0 && !attempt.is_trusted) return false;
    if ((lean == 0 ? usual : lean) < 0) std::ranges::reverse(attempt.blocks[i].slices);
  }
  return true;
}

bool cut_scores_from_bins(Attempt& attempt) {
  const Parts all = attempt.probed(0);
  const std::int64_t channels = all[0].channels;
  const auto may_be_score = [&](std::int64_t channel) {
    return are_probabilities(channel_range(all, channel, 1));
  };
  std::int64_t leading = 0;
  while (leading < channels && may_be_score(leading)) ++leading;
  if (leading == 0 && !attempt.is_trusted) return false;
  bool is_sharp = leading > 0 && leading < channels;
  for (std::int64_t channel = leading; is_sharp && channel < channels; ++channel)
    is_sharp = !may_be_score(channel);

  std::int64_t classes = leading;
  if (!is_sharp) {  // Some bins stay from 0 to 1, or the scores are logits.
    const bool is_bounded = leading > 0 && leading < channels;
    if (!is_bounded && !attempt.is_trusted) return false;
    const auto counted = classes_by_labels(attempt.stated, channels, is_bounded ? leading : channels);
    classes = counted.value_or(is_bounded ? channels - (channels - leading + 3) / 4 * 4
                                          : channels - usual_bin_channels);
    if (!counted) {
      attempt.match.assumptions.push_back(
          fmt::format("is read as giving {} classes and {} bins for each side of a box; if it has other "
                      "classes, name them with --labels",
                      classes, (channels - classes) / 4));
    }
  }
  if (classes < 1 || !may_be_bins(channels - classes)) return false;
  // A YOLO's maps start with offsets, which may lie from 0 to 1 as well.
  const bool is_unusual_map =
      attempt.blocks[0].slices[0].is_map() && channels - classes != usual_bin_channels;
  if (!is_sharp && is_unusual_map && !attempt.is_trusted) return false;
  for (Block& block : attempt.blocks) {
    const Slice whole = block.slices[0];
    block.slices = {whole.range(0, classes), whole.range(classes, channels - classes)};
  }
  return true;
}

}  // namespace inferry::families::grids
