#include "graph/input_range.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <utility>

namespace inferry::graph {
namespace {

/// What has become of an input x: gain * x + offset.
struct Affine {
  double gain = 1;
  double offset = 0;
};

/// Of a constant with one number, or one for each colour.
std::optional<double> stored_mean_of(const Operation& operand) {
  const std::vector<double>& numbers = operand.source().numbers;
  if (numbers.size() != 1 && numbers.size() != 3) return std::nullopt;
  const double mean = std::reduce(numbers.begin(), numbers.end()) / static_cast<double>(numbers.size());
  if (operand.op != "DequantizeLinear" || operand.input(0).op == "QuantizeLinear") return mean;
  const std::vector<double>& scale = operand.input(1).numbers;
  const std::vector<double>& zero = operand.input(2).numbers;
  return scale.size() == 1 ? std::optional((mean - (zero.empty() ? 0 : zero[0])) * scale[0]) : std::nullopt;
}

/// Also where the exporter has not worked out 1 / 255.
std::optional<double> mean_of(const Operation& operand) {
  const Operation& last = operand.source();
  if (last.op != "Div" && last.op != "Reciprocal") return stored_mean_of(operand);
  const std::optional<double> above = last.op == "Div" ? stored_mean_of(last.input(0)) : 1.0;
  const std::optional<double> below = stored_mean_of(last.input(last.op == "Div" ? 1 : 0));
  return above && below > 0 ? std::optional(*above / *below) : std::nullopt;
}

/// Whether `step` leaves the values of `from` in their range.
bool keeps_levels(const Operation& step, const Operation& from) {
  return &step.input(0) == &from &&
         (step.moves_values() || step.op == "Resize" || step.op == "Pad" || step.op == "Clip");
}

std::vector<const Operation*> readers_of(const Operation& operation) {
  std::vector<const Operation*> users = operation.users;
  std::erase_if(users, [](const Operation* user) { return user->op == "Shape"; });
  return users;
}

/// False if `step` does something else to `from` than one of these.
bool apply(const Operation& step, const Operation& from, Affine& affine) {
  const bool is_first = &step.input(0) == &from;
  if (keeps_levels(step, from)) return true;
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

/// By the steps from `first`, which gets the unchanged `pixels`.
std::optional<float> white_level_from(const Operation& first, const Operation& pixels) {
  Affine affine;
  for (const Operation *step = &first, *from = &pixels; apply(*step, *from, affine);) {
    const std::vector<const Operation*> next = readers_of(*step);
    if (next.size() != 1) break;
    from = std::exchange(step, next[0]);
  }
  // Networks work on values near 1, or on centred levels. `centre` is the input that becomes 0.
  const double centre = -affine.offset / affine.gain;
  if ((affine.gain <= 1.0 / 32 && affine.gain >= 1.0 / 512) || (centre >= 64 && centre <= 192)) return 255;
  if ((centre >= 0.25 && centre <= 0.75) || (std::abs(affine.gain - 255) <= 1 && centre == 0)) return 1;
  return std::nullopt;
}

}  // namespace

std::optional<float> white_level_of(const Operation& input) {
  // Colours may be taken apart, to be exchanged or scaled one by one. All ways must then agree.
  std::set<std::optional<float>> levels;
  std::set<const Operation*> seen;
  for (std::vector pending{&input}; !pending.empty();) {
    const Operation* pixels = pending.back();
    pending.pop_back();
    for (const Operation* user : readers_of(*pixels)) {
      if (!keeps_levels(*user, *pixels) && user->op != "Concat") {
        levels.insert(white_level_from(*user, *pixels));
      } else if (seen.insert(user).second) {
        pending.push_back(user);
      }
    }
  }
  return levels.size() == 1 ? *levels.begin() : std::nullopt;
}

}  // namespace inferry::graph
