// Recognisers of one line of text, such as PP-OCR's, CRNN and LPRNet, which score each character at each
// step.
#include <bit>
#include <cmath>
#include <set>

#include "config/recipe_keys.h"
#include "core/error.h"
#include "families/text/alphabet.h"
#include "families/text/writing.h"
#include "kernels/peaks.h"

namespace inferry::families {
namespace {

/// What one choice of the output's axes makes of an empty line and of a written one.
struct CtcReading {
  text::Steps steps;
  std::size_t characters = 0;  ///< How many of those that are given count, if they suit the columns.
  bool has_probabilities = true;
  float blank_share = 0;  ///< Of the steps that are surely blank.
  bool answers_to_writing = false;

  bool shows_blank() const { return blank_share > 0.33F; }
  auto rank() const { return std::tuple{characters > 0, has_probabilities, blank_share}; }
};

/// The winning column of each step, and whether it has more than half of the probability.
std::vector<std::pair<int, bool>> ctc_winners(const Tensor& output, CtcReading& reading) {
  const text::Steps& steps = reading.steps;
  const auto scores = kernels::Matrix::of(output, steps.column_axis, steps.step_axis, steps.step_axis);
  std::vector<std::pair<int, bool>> winners;
  for (std::int64_t step = 0; step < scores.cells; ++step) {
    const kernels::Peak peak = kernels::peak_of(scores, step);
    float least = 0;
    float sum = 0;
    float exponentials = 0;
    for (std::int64_t column = 0; column < scores.channels; ++column) {
      const float value = scores.at(step, column);
      least = std::min(least, value);
      sum += value;
      exponentials += std::exp(value - peak.value);
    }
    const bool is_distribution =
        least >= 0 && sum > 0.2F && sum < 1.1F;  // Quantization rounds the tail to 0.
    reading.has_probabilities &= is_distribution;
    winners.emplace_back(peak.channel, is_distribution ? peak.value > 0.5F : exponentials < 2);
  }
  return winners;
}

CtcReading ctc_reading(const Tensor& empty, const Tensor& written, const text::Steps& steps) {
  CtcReading reading{steps};
  const auto idle = ctc_winners(empty, reading);
  const auto busy = ctc_winners(written, reading);
  const auto share = [&](std::size_t column) {
    const std::pair sure{static_cast<int>(column), true};
    return static_cast<float>(std::ranges::count(idle, sure) + std::ranges::count(busy, sure)) /
           static_cast<float>(2 * idle.size());
  };
  const float first = share(0);
  const float last = share(steps.columns - 1);
  reading.blank_share = std::max(first, last);
  // Where nothing shows it, columns before steps are LPRNet's way.
  reading.steps.has_blank_last = first == last ? steps.column_axis < steps.step_axis : last > first;
  std::set<int> appeared;
  for (const auto& [column, is_sure] : busy) appeared.insert(column);
  for (const auto& [column, is_sure] : idle) appeared.erase(column);
  reading.answers_to_writing = appeared.size() >= 2;
  return reading;
}

/// Empty unless one axis can be steps across a picture of that size.
std::optional<CtcReading> best_ctc_reading(const Tensor& empty, const Tensor& written, Size size,
                                           const Labels& characters) {
  const std::vector<std::size_t> axes = text::long_axes(empty);
  if (axes.size() != 2 || written.shape != empty.shape) return std::nullopt;
  std::optional<CtcReading> best;
  for (const auto& [step_axis, column_axis] : {std::pair{axes[0], axes[1]}, std::pair{axes[1], axes[0]}}) {
    if (empty.shape[step_axis] > size.width) continue;
    const auto columns = static_cast<std::size_t>(empty.shape[column_axis]);
    CtcReading reading = ctc_reading(empty, written, {step_axis, column_axis, columns});
    reading.characters = text::count_that_fits(characters, columns);
    if (!best || reading.rank() > best->rank()) best = reading;
  }
  return best;
}

bool has_ctc_columns(const Tensor& output, const Labels& characters) {
  return std::ranges::any_of(text::long_axes(output), [&](std::size_t axis) {
    return text::count_that_fits(characters, output.shape[axis]) > 0;
  });
}

/// One layer scores all columns, where a detector joins boxes and scores, and a map has the picture's aspect.
bool may_be_ctc(const ModelFacts& facts, const Labels& characters) {
  const Tensor& output = facts.outputs[0];
  const std::vector<std::size_t> axes = text::long_axes(output);
  if (axes.size() == 2 &&
      output.shape[axes[0]] * facts.size.width == output.shape[axes[1]] * facts.size.height)
    return false;
  const bool is_scored = std::ranges::any_of(
      std::array{"Add", "Constant", "Conv", "ConvInteger", "Gemm", "LogSoftmax", "MatMul", "MatMulInteger",
                 "QGemm", "QLinearAdd", "QLinearMatMul", "QLinearSoftmax", "ReduceMean", "Softmax"},
      [&](const char* op) { return facts.comes_from(output, op); });
  return (is_scored || facts.origins(output).empty()) &&
         (has_ctc_columns(output, characters) || facts.has_open_size ||
          facts.size.width >= 2 * facts.size.height);
}

/// Eight widths to each doubling, so that lines share batches and compiled shapes. With fewer, the longer
/// padding makes PP-OCR leave out spaces.
Size ctc_size_for(Size line, Size least) {
  constexpr double greatest_width = 4096;
  const auto needed = static_cast<unsigned>(std::clamp<double>(
      std::ceil(1.0 * least.height * line.width / line.height), least.width, greatest_width));
  const unsigned step = std::bit_floor(needed) / 8;
  return {static_cast<int>((needed + step - 1) / step * step), least.height};
}

class CtcCandidate {
 public:
  CtcCandidate(const ModelFacts& facts, const Recipe& stated)
      : facts_(facts), stated_(stated), characters_(text::characters_of(facts, stated)) {}

  bool is_told() const {
    return stated_.task == TaskKind::text || (facts_.metadata.embedded.contains("character") &&
                                              has_ctc_columns(facts_.outputs[0], characters_));
  }
  bool fits() const { return is_told() || may_be_ctc(facts_, characters_); }

  bool operator()(Match& match) const {
    // CRNN was trained on 32 rows, and runs on 48 too.
    const bool is_recurrent = facts_.traits.ops.contains("LSTM") || facts_.traits.ops.contains("GRU");
    for (const int height : is_recurrent ? std::array{32, 48, 64} : std::array{48, 32, 64}) {
      const Size size = text::size_where_open(facts_, {text::usual_line.width, height});
      const auto empty = text::answer_to([](float, float) { return 0.0F; }, size, facts_, stated_);
      const auto written = empty ? text::answer_to(text::line_across(size), size, facts_, stated_) : empty;
      const auto reading = written ? best_ctc_reading(*empty, *written, size, characters_) : std::nullopt;
      if (reading) {
        complete(*reading, size, match);
        return weigh(*reading, size, match);
      }
      if (size.height != height || !facts_.has_open_size) break;
    }
    return false;
  }

 private:
  bool weigh(const CtcReading& reading, Size size, Match& match) const {
    if (is_told() || (reading.shows_blank() && reading.answers_to_writing)) return true;
    const bool is_wide = size.width >= 2 * size.height && !facts_.has_open_size;
    const int signs =
        (reading.has_probabilities ? 1 : 0) + (reading.characters > 0 ? 1 : 0) + (is_wide ? 1 : 0);
    if (!reading.has_probabilities) match.clue = Clue::values;
    if (!reading.shows_blank()) {
      match.clue = Clue::shape;
      match.doubt = "neither its first column nor its last behaves as a recogniser's blank";
    }
    return signs >= 2;
  }

  void complete(const CtcReading& reading, Size size, Match& match) const {
    const bool is_softmaxed = reading.has_probabilities || facts_.comes_from(facts_.outputs[0], "Softmax");
    match.defaults.activation = is_softmaxed ? Activation::none : Activation::softmax;
    if (!is_softmaxed && !stated_.activation)
      match.output_assumptions.emplace_back(
          "gives no probabilities, so they get a softmax; --activation changes that");
    if (!reading.shows_blank()) {
      match.output_assumptions.push_back(
          fmt::format("does not show which column is the blank, so the {} is taken",
                      reading.steps.has_blank_last ? "last" : "first"));
    }
    match.defaults.labels = characters_;
    match.classes = reading.characters > 0 ? reading.characters : characters_.size();
    match.make = [steps = reading.steps](const Recipe& recipe) { return text::line_reader(steps, recipe); };
    const bool is_lprnet =
        reading.steps.has_blank_last && reading.steps.column_axis < reading.steps.step_axis;
    if (is_lprnet) match.defaults.resize = Resize::stretch;
    fill_from(match.defaults, is_lprnet ? text::paddle_range() : text::line_picture());

    const Size fixed = text::size_where_open(facts_, {});
    if (fixed.height == 0) {
      match.assumptions.push_back(fmt::format(
          "does not tell how high its lines are, so they get {} rows; --size changes that", size.height));
    }
    if (fixed.width == 0) {
      match.input_size = [size](Size line) { return ctc_size_for(line, size); };
    } else {
      match.defaults.size = size;
    }
  }

  const ModelFacts& facts_;
  Recipe stated_;
  Labels characters_;
};

}  // namespace

std::vector<Match> match_ctc(const ModelFacts& facts, const Recipe& stated) {
  if (facts.outputs.size() != 1 || facts.size == Size{} || facts.outputs[0].shape.size() < 3 ||
      text::long_axes(facts.outputs[0]).size() > 2) {
    return {};
  }
  const CtcCandidate candidate(facts, stated);
  if (!candidate.fits()) return {};
  Match match{candidate.is_told() ? Clue::metadata : Clue::grid, {.task = TaskKind::text}};
  text::assume_range("a recogniser of text", stated, match);
  match.keeps_height = true;
  match.confirm = candidate;
  return {match};
}

}  // namespace inferry::families
