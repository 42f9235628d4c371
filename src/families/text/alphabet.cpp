#include "families/text/alphabet.h"

#include <cmath>
#include <utility>

#include "core/error.h"
#include "families/decoding/selection.h"
#include "kernels/peaks.h"

namespace inferry::families::text {
namespace {

constexpr std::string_view how_to_give_characters =
    "give the dictionary that it was trained with, one character a line, with --labels FILE, or for a later "
    "model of a cascade as labels = \"FILE\" in a .toml of the model's name beside it";

/// What each column adds to a line.
Labels alphabet_of(const Steps& steps, Labels characters) {
  if (characters.empty()) fail("it reads text, but does not tell its characters; {}", how_to_give_characters);
  const bool lacks_space = characters.size() + 2 == steps.columns;
  if (count_that_fits(characters, steps.columns) == 0 || (lacks_space && steps.has_blank_last)) {
    fail("it has {} columns, which {} characters, a blank and maybe a space do not make; {}", steps.columns,
         characters.size(), how_to_give_characters);
  }
  std::ranges::replace(characters, "", " ");  // A dictionary's line that holds a space is read as blank.
  if (lacks_space) characters.emplace_back(" ");
  if (characters.size() < steps.columns)
    characters.emplace(steps.has_blank_last ? characters.end() : characters.begin());
  (steps.has_blank_last ? characters.back() : characters.front()).clear();
  return characters;
}

struct LineReader {
  Steps steps;
  Labels alphabet;
  Activation activation;
  Selection selection;

  float probability(const kernels::Matrix& scores, const kernels::Peak& peak) const {
    if (activation != Activation::softmax)
      return activation == Activation::none ? peak.value : sigmoid(peak.value);
    float total = 0;
    for (std::int64_t column = 0; column < scores.channels; ++column)
      total += std::exp(scores.at(peak.cell, column) - peak.value);
    return 1 / total;
  }

  void operator()(std::span<const Tensor> outputs, const ImageTransform& /*transform*/,
                  Result& result) const {
    const Tensor& output = outputs[0];
    if (output.shape.size() <= std::max(steps.step_axis, steps.column_axis) ||
        output.shape[steps.column_axis] != std::ssize(alphabet)) {
      fail("it gave {}, which is not one score a character; use --task raw", describe(output));
    }
    const auto scores = kernels::Matrix::of(output, steps.column_axis, steps.step_axis, steps.step_axis);
    std::string line;
    float sum = 0;
    int count = 0;
    int last = -1;
    for (std::int64_t step = 0; step < scores.cells; ++step) {
      const kernels::Peak peak = kernels::peak_of(scores, step);
      if (std::isnan(peak.value)) sum = peak.value;  // Also in the blank's column, so that it is refused.
      if (std::exchange(last, peak.channel) == peak.channel || alphabet[peak.channel].empty()) continue;
      line += alphabet[peak.channel];
      sum += probability(scores, peak);
      ++count;
    }
    const float score = sum / static_cast<float>(std::max(count, 1));
    result.text = selection.wants(score, 0) ? std::move(line) : "";
    result.score = std::min(score, 1.0F);
  }
};

}  // namespace

Labels characters_of(const ModelFacts& facts, const Recipe& stated) {
  const auto entry = facts.metadata.embedded.find("character");
  if (!stated.labels.empty() || entry == facts.metadata.embedded.end()) return stated.labels;
  Labels characters;
  for (std::string_view rest = entry->second; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    characters.emplace_back(line.substr(0, line.find('\r')));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
  }
  while (!characters.empty() && characters.back().empty()) characters.pop_back();
  return characters;
}

std::size_t count_that_fits(const Labels& characters, std::size_t columns) {
  const std::size_t all = characters.size();
  for (const std::size_t count :
       {all, all - static_cast<std::size_t>(std::ranges::count(characters, blank_line))}) {
    if (count <= columns && count + 2 >= columns) return count;
  }
  return 0;
}

Decoder line_reader(const Steps& steps, const Recipe& recipe) {
  return LineReader{steps, alphabet_of(steps, recipe.labels), recipe.activation.value(),
                    Selection({.conf = recipe.conf}, 1)};
}

}  // namespace inferry::families::text
