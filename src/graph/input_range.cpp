#include "graph/input_range.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace inferry::graph {
namespace {

/// What has become of an input x: gain * x + offset.
struct Affine {
  double gain = 1;
  double offset = 0;
};

/// Of a constant with one number, or one for each colour.
std::optional<double> mean_of(const Operation& operand) {
  const std::vector<double>& numbers = operand.source().numbers;
  if (numbers.size() != 1 && numbers.size() != 3) return std::nullopt;
  const double mean = std::reduce(numbers.begin(), numbers.end()) / static_cast<double>(numbers.size());
  if (operand.op != "DequantizeLinear" || operand.input(0).op == "QuantizeLinear") return mean;
  const std::vector<double>& scale = operand.input(1).numbers;
  const std::vector<double>& zero = operand.input(2).numbers;
  return scale.size() == 1 ? std::optional((mean - (zero.empty() ? 0 : zero[0])) * scale[0]) : std::nullopt;
}

/// False if `step` does something else to `from` than one of these.
bool apply(const Operation& step, const Operation& from, Affine& affine) {
  const bool is_first = &step.input(0) == &from;
  if (step.moves_values() || step.op == "Resize" || step.op == "Pad") return is_first;
  if (step.op == "BatchNormalization") {  // Its statistics are those of the training pictures.
    const auto mean = mean_of(step.input(3));
    const auto variance = mean_of(step.input(4));
    if (mean && variance > 0)
      affine = {affine.gain / std::sqrt(*variance), (affine.offset - *mean) / std::sqrt(*variance)};
    return false;
  }
  const std::optional<double> number = mean_of(step.input(is_first ? 1 : 0));
  if (!number) return false;
  if (step.op == "Add" || (step.op == "Sub" && is_first)) {
    affine.offset += step.op == "Add" ? *number : -*number;
  } else if (*number > 0 && (step.op == "Mul" || (step.op == "Div" && is_first))) {
    const double factor = step.op == "Mul" ? *number : 1 / *number;
    affine = {affine.gain * factor, affine.offset * factor};
  } else {
    return false;
  }
  return true;
}

}  // namespace

std::optional<float> white_level_of(const Operation& input) {
  Affine affine;
  for (const Operation* at = &input;;) {
    std::vector<const Operation*> users = at->users;
    std::erase_if(users, [](const Operation* user) { return user->op == "Shape"; });
    if (users.size() != 1 || !apply(*users[0], *at, affine)) break;
    at = users[0];
  }
  // Networks work on values near 1, or on centred levels. `centre` is the input that becomes 0.
  const double centre = -affine.offset / affine.gain;
  if ((affine.gain <= 1.0 / 32 && affine.gain >= 1.0 / 512) || (centre >= 64 && centre <= 192)) return 255;
  if ((centre >= 0.25 && centre <= 0.75) || (std::abs(affine.gain - 255) <= 1 && centre == 0)) return 1;
  return std::nullopt;
}

}  // namespace inferry::graph
