#include "families/lists/side_inputs.h"

#include <algorithm>
#include <unordered_set>

#include "core/data/tensor.h"

namespace inferry::families::lists {
namespace {

using graph::Operation;
using Operations = std::unordered_set<const Operation*>;

bool may_hold_boxes(const TensorInfo& output) {
  return output.shape.size() >= 2 && (output.shape.back() == 4 || output.shape.back() == 6);
}

/// The input, and all that only repeats or rearranges its values.
Operations copies_of(const Operation& input) {
  Operations copies{&input};
  for (std::vector pending{&input}; !pending.empty();) {
    const Operation* one = pending.back();
    pending.pop_back();
    for (const Operation* user : one->users) {
      const bool is_copy = user->op == "Concat" || (user->moves_values() && user->inputs[0] == one);
      if (is_copy && copies.insert(user).second) pending.push_back(user);
    }
  }
  return copies;
}

/// What a pair of numbers is, from the arithmetic that it takes part in on the way to `boxes`.
std::optional<SideInput> use_of_pair(const Operation& input, const Operation& boxes) {
  const Operations copies = copies_of(input);
  bool multiplies = false;
  bool divides = false;
  for (const Operation* one : boxes.tail()) {
    if (one->inputs.size() != 2) continue;
    const bool is_first = copies.contains(one->inputs[0]);
    const bool is_second = copies.contains(one->inputs[1]);
    if (one->op == "Div" && is_first && !is_second && one->inputs[1]->source().op == "Input")
      return SideInput::height_width;
    divides |= one->op == "Div" && is_second;
    multiplies |= one->op == "Mul" && (is_first || is_second);
  }
  if (divides) return SideInput::scale;
  // A pair that is taken apart may be put together in either order.
  const bool is_taken_apart = std::ranges::any_of(copies, [](const Operation* one) {
    return one->op == "Split" || one->op == "Slice" || one->op == "Gather";
  });
  return multiplies && !is_taken_apart ? std::optional(SideInput::width_height) : std::nullopt;
}

}  // namespace

std::optional<SideInput> side_input_of(const TensorInfo& input, std::span<const TensorInfo> outputs,
                                       const graph::Dataflow* dataflow) {
  const Shape& shape = input.shape;
  const bool is_pair = !shape.empty() && shape.size() <= 2 && shape.back() == 2;
  const Operation* operation = dataflow == nullptr ? nullptr : dataflow->find(input.name);
  for (const TensorInfo& output : outputs) {
    const Operation* boxes = operation == nullptr ? nullptr : dataflow->find(output.name);
    if (!is_pair || boxes == nullptr || !may_hold_boxes(output)) continue;
    if (const auto use = use_of_pair(*operation, *boxes)) return use;
  }
  if (input.name == "orig_target_sizes") return SideInput::width_height;
  if (input.name == "pixel_mask") return SideInput::mask;
  if (is_pair && input.name == "im_shape") return SideInput::height_width;
  if (is_pair && input.name == "scale_factor") return SideInput::scale;

  if (std::ranges::none_of(outputs, may_hold_boxes)) return std::nullopt;
  if (is_pair && operation != nullptr && operation->users.empty()) return SideInput::scale;  // Any will do.
  const bool is_mask =
      shape.size() == 3 && (input.type == DataType::int64 || input.type == DataType::boolean);
  return is_mask ? std::optional(SideInput::mask) : std::nullopt;
}

std::vector<double> values_for(SideInput input, Size size) {
  const double width = size.width;
  const double height = size.height;
  if (input == SideInput::width_height) return {width, height};
  if (input == SideInput::height_width) return {height, width};
  return {1};
}

}  // namespace inferry::families::lists
