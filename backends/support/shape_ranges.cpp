#include "support/shape_ranges.h"

#include <array>
#include <tuple>

#include "core/data/tensor.h"
#include "core/error.h"
#include "core/text.h"

namespace inferry::backends {
namespace {

using Lengths = std::array<std::int64_t, 3>;  // The least, the usual and the most.

constexpr std::array keys{"min", "opt", "max"};
constexpr Lengths assumed_batch{1, 1, assumed_most_batch};
constexpr Lengths assumed_side{32, 640, 1280};
constexpr Lengths assumed_length{1, 128, 512};

/// A name may hold colons itself, and may be left out where there is one input.
std::map<std::string, Shape> read_shapes(const std::vector<TensorInfo>& inputs, const Options& options,
                                         const std::string& key) {
  std::map<std::string, Shape> shapes;
  for (const std::string& entry : split(options.text(key).value_or(""), ",")) {
    const std::size_t mark = entry.find_last_of(":=");
    const bool is_named = mark != std::string::npos;
    const TensorInfo* input = is_named             ? find_named(inputs, trim(entry.substr(0, mark)))
                              : inputs.size() == 1 ? inputs.data()
                                                   : nullptr;
    if (input == nullptr)
      options.refuse(key, "write NAME:1x3x640x640, where NAME is one of " + join(names_of(inputs)));
    Shape& shape = shapes[input->name] = {};
    for (const std::string& axis : split(entry.substr(is_named ? mark + 1 : 0), "xX"))
      shape.push_back(parse_number<std::int32_t>(axis).value_or(dynamic));
    // Only its rank must fit: an axis that the model left open may have been fixed since, as by --size.
    if (!is_static(shape) || shape.size() != input->shape.size())
      options.refuse(key, fmt::format("the input \"{}\" is {}", input->name, format_shape(input->shape)));
  }
  return shapes;
}

/// Fills in the lengths that are `dynamic`, in order with those that are given.
Lengths complete(Lengths given, const Lengths& assumed) {
  auto& [least, usual, most] = given;
  if (most == dynamic) most = usual != dynamic ? usual : std::max(least, assumed[2]);
  if (least == dynamic) least = std::min(assumed[0], usual != dynamic ? usual : most);
  if (usual == dynamic) usual = std::max(least, std::min(assumed[1], most));
  return given;
}

/// What is known of a dynamic axis, or of all that share a name.
struct OpenAxis {
  Lengths given{dynamic, dynamic, dynamic};
  Lengths assumed{dynamic, dynamic, dynamic};  // For where it is not the first axis.
  bool leads_others = false;

  bool is_batch() const { return leads_others && assumed[0] == dynamic; }

  void occurs_in(const Shape& shape, std::size_t axis) {
    leads_others |= axis == 0 && shape.size() > 1;
    if (axis == 0) return;
    const bool is_channels = axis == 1 && shape.back() != 1 && shape.back() != 3;
    const Lengths here = shape.size() != 4 ? assumed_length : is_channels ? Lengths{3, 3, 3} : assumed_side;
    if (here[2] > assumed[2]) assumed = here;
  }

  Lengths lengths(std::optional<std::int64_t> max_batch) const {
    if (is_batch()) return complete({given[0], given[1], max_batch.value_or(given[2])}, assumed_batch);
    return complete(given, assumed[0] == dynamic ? assumed_length : assumed);
  }
};

/// The name of an axis, or else its input and position.
using AxisKey = std::pair<std::string, int>;

AxisKey key_of(const AxisNames& names, const TensorInfo& input, std::size_t axis) {
  const auto found = names.find(input.name);
  if (found != names.end() && !found->second.at(axis).empty()) return {found->second[axis], -1};
  return {input.name, static_cast<int>(axis)};
}

std::map<AxisKey, OpenAxis> open_axes(const std::vector<TensorInfo>& inputs, const Options& options,
                                      const AxisNames& names) {
  std::array<std::map<std::string, Shape>, 3> stated;
  for (std::size_t i = 0; i < keys.size(); ++i) stated.at(i) = read_shapes(inputs, options, keys.at(i));
  std::map<AxisKey, OpenAxis> axes;
  for (const TensorInfo& input : inputs) {
    for (std::size_t axis = 0; axis < input.shape.size(); ++axis) {
      if (input.shape[axis] != dynamic) continue;
      const AxisKey key = key_of(names, input, axis);
      OpenAxis& open = axes[key];
      open.occurs_in(input.shape, axis);
      for (std::size_t i = 0; i < keys.size(); ++i) {
        if (!stated.at(i).contains(input.name)) continue;
        const std::int64_t length = stated.at(i).at(input.name)[axis];
        if (open.given.at(i) != dynamic && open.given.at(i) != length)
          options.refuse(keys.at(i), fmt::format("all axes named \"{}\" must have one length", key.first));
        open.given.at(i) = length;
      }
    }
  }
  return axes;
}

}  // namespace

bool ShapeRange::holds(const Shape& shape) const {
  return std::ranges::equal(least, shape, std::less_equal{}) &&
         std::ranges::equal(shape, most, std::less_equal{});
}

std::string ShapeRange::describe() const {
  return least == most ? format_shape(least)
                       : fmt::format("from {} to {}", format_shape(least), format_shape(most));
}

std::vector<ShapeRange> choose_ranges(const std::vector<TensorInfo>& inputs, const Options& options,
                                      const AxisNames& names) {
  const std::optional<std::int64_t> max_batch = options.positive("max_batch");
  const std::map<AxisKey, OpenAxis> axes = open_axes(inputs, options, names);
  std::vector<ShapeRange> ranges;
  for (const TensorInfo& input : inputs) {
    if (is_static(input.shape)) continue;
    ShapeRange& range = ranges.emplace_back(ShapeRange{input.name, input.shape, input.shape, input.shape});
    for (std::size_t axis = 0; axis < input.shape.size(); ++axis) {
      if (input.shape[axis] != dynamic) continue;
      const OpenAxis& open = axes.at(key_of(names, input, axis));
      range.is_assumed |= !open.is_batch() && open.given[1] == dynamic && open.given[2] == dynamic;
      const Lengths lengths = open.lengths(max_batch);
      std::tie(range.least[axis], range.usual[axis], range.most[axis]) =
          std::tuple(lengths[0], lengths[1], lengths[2]);
    }
    if (!range.holds(range.usual))
      fail_usage("the shapes of \"{}\" must grow from min to opt to max, and are {}, {} and {}", input.name,
                 format_shape(range.least), format_shape(range.usual), format_shape(range.most));
  }
  return ranges;
}

}  // namespace inferry::backends
