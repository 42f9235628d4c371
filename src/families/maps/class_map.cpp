#include "families/maps/class_map.h"

#include <cmath>
#include <limits>

#include "core/data/mask.h"
#include "core/error.h"
#include "families/maps/resampling.h"

namespace inferry::families::maps {
namespace {

using ClassId = std::uint16_t;
constexpr ClassId no_class = std::numeric_limits<ClassId>::max();

/// A class for each pixel that the model saw, column by column as masks have them.
struct ClassPixels {
  ClassPixels(Size grid, const ImageTransform& transform)
      : picture(transform.picture),
        part(seen_part(transform)),
        axes(grid, transform, {part.width, part.height}, kernels::Filter::Kind::bilinear),
        classes(static_cast<std::size_t>(part.width) * part.height) {}

  ClassId* column(int x) { return classes.data() + std::ptrdiff_t{x} * part.height; }

  std::map<int, Mask> masks() {
    std::map<int, MaskBuilder> builders;
    for (int x = 0; x < part.width; ++x) {
      const ClassId* own = column(x);
      for (int top = 0, bottom = 0; top < part.height; top = bottom) {
        while (bottom < part.height && own[bottom] == own[top]) ++bottom;
        if (own[top] == no_class) continue;
        builders.try_emplace(own[top], picture).first->second.add(part.x + x, part.y + top, part.y + bottom);
      }
    }
    std::map<int, Mask> all;
    for (auto& [class_id, builder] : builders) all[class_id] = builder.finish();
    return all;
  }

  Size picture;
  Rect part;
  Axes axes;
  std::vector<ClassId> classes;
};

/// The pixels from `first` up to `end` lie between the same two cells.
struct Between {
  int first;
  int end;
  std::array<int, 2> cells;
};

std::vector<Between> stretches_of(const Axis& axis) {
  std::vector<Between> all;
  for (int pixel = 0; pixel < axis.filter.length; ++pixel) {
    if (all.empty() || all.back().cells[0] != axis.cell(pixel))
      all.push_back({pixel, pixel, {axis.cell(pixel), axis.cell(pixel, 1)}});
    ++all.back().end;
  }
  return all;
}

/// Between four cells that have the same best class, every pixel has it too. So only at outlines are scores
/// enlarged, and there only those of the classes that may win.
class ScoreEnlarger {
 public:
  ScoreEnlarger(const Map& map, const ScoreCoding& coding)
      : map_(map),
        coding_(coding),
        least_(coding.activation == Activation::none ? coding.conf * coding.one
                                                     : std::log(coding.conf / (1 - coding.conf))),
        is_binary_(map.values.channels == 1),
        needs_softmax_(!is_binary_ && coding.activation == Activation::softmax && coding.conf > 0),
        best_(map.values.cells, -std::numeric_limits<float>::infinity()),
        winners_(map.values.cells) {
    find_winners();
    if (coding.activation == Activation::none && std::ranges::max(best_) > 1.1F * coding.one) {
      fail("the model gave a score of {:.3g}, which is no probability; check --task and --activation",
           std::ranges::max(best_));
    }
    is_sure_.reserve(best_.size());
    for (std::int64_t cell = 0; cell < map.values.cells; ++cell) {
      const auto score = [&](std::int64_t channel) { return map.values.at(cell, channel); };
      if (is_binary_) winners_[cell] = best_[cell] > least_ ? 1 : 0;
      is_sure_.push_back(is_binary_ || exceeds_conf(best_[cell], map.values.channels, score));
    }
  }

  void fill(const Between& across, const Between& down, ClassPixels& pixels) {
    std::array<std::int64_t, 4> corners{};
    for (std::size_t i = 0; i < corners.size(); ++i)
      corners[i] = std::int64_t{down.cells[i / 2]} * map_.grid.width + across.cells[i % 2];
    const ClassId first = winners_[corners[0]];
    const bool is_plain = std::ranges::all_of(
        corners, [&](std::int64_t cell) { return winners_[cell] == first && is_sure_[cell]; });
    if (!is_plain) gather_rivals(corners);
    for (int x = across.first; x < across.end; ++x) {
      ClassId* column = pixels.column(x);
      for (int y = down.first; y < down.end; ++y)
        column[y] =
            is_plain ? first : class_at(pixels.axes.columns.weight(x, 1), pixels.axes.rows.weight(y, 1));
    }
  }

 private:
  struct Rival {
    ClassId class_id;
    std::array<float, 4> scores;  // At the corners.

    float at(float right, float down) const {
      const float upper = scores[0] + right * (scores[1] - scores[0]);
      const float lower = scores[2] + right * (scores[3] - scores[2]);
      return upper + down * (lower - upper);
    }
  };

  void find_winners() {
    const kernels::Matrix& values = map_.values;
    // In the order of memory, or in parts that stay in the cache.
    const std::int64_t part = values.cell_stride < values.channel_stride ? 1024 : 1;
    bool is_finite = true;
    for (std::int64_t first = 0; first < values.cells; first += part) {
      const std::int64_t end = std::min(first + part, values.cells);
      for (std::int64_t channel = 0; channel < values.channels; ++channel) {
        for (std::int64_t cell = first; cell < end; ++cell) {
          const float value = values.at(cell, channel);
          is_finite &= std::isfinite(value);
          winners_[cell] = value > best_[cell] ? static_cast<ClassId>(channel) : winners_[cell];
          best_[cell] = std::max(best_[cell], value);
        }
      }
    }
    if (!is_finite) fail_on_non_finite();
  }

  template <class Score>
  bool exceeds_conf(float best, std::int64_t count, const Score& score) const {
    if (!needs_softmax_) return coding_.conf == 0 || best > least_;
    float total = 0;
    for (std::int64_t i = 0; i < count; ++i) total += std::exp(score(i) - best);
    return 1 / total > coding_.conf;
  }

  Rival rival_of(std::int64_t channel, const std::array<std::int64_t, 4>& corners) const {
    Rival rival{static_cast<ClassId>(channel), {}};
    for (std::size_t i = 0; i < corners.size(); ++i) rival.scores[i] = map_.values.at(corners[i], channel);
    return rival;
  }

  /// A class that one corner's winner beats at all four corners is beaten between them too.
  void gather_rivals(const std::array<std::int64_t, 4>& corners) {
    rivals_.clear();
    if (is_binary_) return rivals_.push_back(rival_of(0, corners));
    const float margin = needs_softmax_ ? 12 : 0;  // What is further behind adds nothing to a softmax.
    std::array<Rival, 4> winners{};
    for (std::size_t i = 0; i < corners.size(); ++i) winners[i] = rival_of(winners_[corners[i]], corners);
    for (std::int64_t channel = 0; channel < map_.values.channels; ++channel) {
      const Rival rival = rival_of(channel, corners);
      const auto beats_it = [&](const Rival& winner) {
        return std::ranges::equal(winner.scores, rival.scores,
                                  [&](float a, float b) { return a > b + margin; });
      };
      if (std::ranges::none_of(winners, beats_it)) rivals_.push_back(rival);
    }
  }

  ClassId class_at(float right, float down) const {
    const auto score = [&](std::int64_t i) { return rivals_[i].at(right, down); };
    float best = score(0);
    if (is_binary_) return best > least_ ? 1 : 0;
    ClassId winner = rivals_[0].class_id;
    for (std::int64_t i = 1; i < std::ssize(rivals_); ++i) {
      const float value = score(i);
      if (value > best) winner = rivals_[i].class_id;
      best = std::max(best, value);
    }
    return exceeds_conf(best, std::ssize(rivals_), score) ? winner : no_class;
  }

  const Map& map_;
  const ScoreCoding coding_;
  const float least_;  // `conf` as a score, where no softmax is needed.
  const bool is_binary_;
  const bool needs_softmax_;
  std::vector<float> best_;  // By cell, like the next two.
  std::vector<ClassId> winners_;
  std::vector<bool> is_sure_;
  std::vector<Rival> rivals_;
};

ClassId class_numbered(float number) {
  if (!(number == std::floor(number) && number < no_class)) {
    fail(
        "the model gave {:.6g}, which is no class's number; if it gives scores, add --activation none or "
        "sigmoid",
        number);
  }
  return number < 0 ? no_class : static_cast<ClassId>(number);
}

}  // namespace

std::map<int, Mask> masks_of_scores(const Map& scores, const ScoreCoding& coding,
                                    const ImageTransform& transform) {
  ClassPixels pixels(scores.grid, transform);
  ScoreEnlarger enlarger(scores, coding);
  const std::vector<Between> columns = stretches_of(pixels.axes.columns);
  for (const Between& down : stretches_of(pixels.axes.rows)) {
    for (const Between& across : columns) enlarger.fill(across, down, pixels);
  }
  return pixels.masks();
}

std::map<int, Mask> masks_of_numbers(const Map& numbers, const ImageTransform& transform) {
  ClassPixels pixels(numbers.grid, transform);
  std::vector<ClassId> classes(numbers.values.cells);
  for (std::int64_t cell = 0; cell < numbers.values.cells; ++cell)
    classes[cell] = class_numbered(numbers.values.at(cell, 0));
  const auto nearest = [](const Axis& axis, int pixel) {
    return axis.cell(pixel, axis.weight(pixel, 1) >= 0.5F ? 1 : 0);
  };
  for (int x = 0; x < pixels.part.width; ++x) {
    const int left = nearest(pixels.axes.columns, x);
    ClassId* column = pixels.column(x);
    for (int y = 0; y < pixels.part.height; ++y)
      column[y] = classes[std::int64_t{nearest(pixels.axes.rows, y)} * numbers.grid.width + left];
  }
  return pixels.masks();
}

}  // namespace inferry::families::maps
