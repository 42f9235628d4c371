// The ops that only move values. Most of them just make another view.
#include <algorithm>

#include "builtin/ops/call.h"
#include "core/data/tensor.h"

namespace inferry::builtin {
namespace {

void reshape(Call& call) {
  const View x = call.view();
  Shape wanted = call.needed("", 1);
  const bool zero_copies = call.integer("allowzero", 0) == 0;
  for (std::size_t axis = 0; zero_copies && axis < std::min(wanted.size(), x.rank()); ++axis) {
    if (wanted[axis] == 0) wanted[axis] = x.shape[axis];
  }
  if (const auto open = std::ranges::find(wanted, -1); open != wanted.end()) {
    *open = 1;
    check_size({.shape = wanted});
    if (is_static(wanted)) *open = product_of(x.shape) / std::max<Index>(product_of(wanted), 1);
  }
  call.give(call.builder.reshaped(x, wanted));
}

void flatten(Call& call) {
  const View x = call.view();
  const Index given = call.integer("axis", 1);
  const std::size_t axis = given == std::ssize(x.shape) ? x.rank() : axis_in(given, x.rank());
  call.give(call.builder.reshaped(
      x, {product_of({x.shape.data(), axis}), product_of(std::span(x.shape).subspan(axis))}));
}

void squeeze(Call& call) {
  const View x = call.view();
  const Axes axes = axes_in(call.integers("axes", 1).value_or(Shape{}), x.rank());
  Shape kept;
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    if (axes.empty() ? x.shape[axis] != 1 : std::ranges::count(axes, axis) == 0)
      kept.push_back(x.shape[axis]);
  }
  call.give(call.builder.reshaped(x, kept));
}

void unsqueeze(Call& call) {
  Shape wider = call.shape();
  const Shape given = call.needed("axes", 1);
  Axes axes = axes_in(given, wider.size() + given.size());
  std::ranges::sort(axes);
  for (const std::size_t axis : axes) wider.insert(wider.begin() + static_cast<Index>(axis), 1);
  call.give(call.builder.reshaped(call.view(), wider));
}

void transpose(Call& call) {
  const View x = call.view();
  const Axes plain = plain_order(x.rank());
  const std::optional<Shape> given = call.integers("perm");
  call.give(x.permuted(given ? axes_in(*given, x.rank()) : Axes(plain.rbegin(), plain.rend())));
}

void slice(Call& call) {
  View x = call.view();
  const Shape starts = call.needed("starts", 1);
  const Shape ends = call.needed("ends", 2);
  const std::optional<Shape> named = call.integers("axes", 3);
  const Axes axes = named ? axes_in(*named, x.rank()) : plain_order(std::min(starts.size(), x.rank()));
  const Shape steps = call.integers("", 4).value_or(Shape(starts.size(), 1));
  require(starts.size() == axes.size() && ends.size() == axes.size() && steps.size() == axes.size() &&
              std::ranges::count(steps, 0) == 0,
          "its starts, ends, axes and steps do not fit");
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Index length = x.shape[axes[i]];
    const Index back = steps[i] < 0 ? 1 : 0;
    const auto bound = [&](Index at, Index least) {
      return std::min(std::max(at < 0 ? at + length : at, least), length - back);
    };
    const Index first = bound(starts[i], 0);
    const Index distance = (bound(ends[i], -back) - first) * (1 - 2 * back);
    x = x.sliced(axes[i], first, divide_up(std::max<Index>(distance, 0), std::abs(steps[i])), steps[i]);
  }
  call.give(x);
}

void split(Call& call) {
  const View x = call.view();
  const std::size_t axis = axis_in(call.integer("axis", 0), x.rank());
  const Index count = std::ssize(call.node.outputs);
  Shape equal(count, divide_up(x.shape[axis], count));
  equal.back() = x.shape[axis] - equal[0] * (count - 1);
  const Shape lengths = call.integers("split", 1).value_or(equal);
  require(std::ssize(lengths) == count && call.integer("num_outputs", count) == count,
          "its parts do not fit its outputs");
  Index first = 0;
  for (Index i = 0; i < count; first += lengths[i++]) call.give(x.sliced(axis, first, lengths[i]), {}, i);
  require(first == x.shape[axis], "its parts do not fit {}", format_shape(x.shape));
}

void concatenate(Call& call) {
  const Shape first = call.shape();
  const std::size_t axis = axis_in(call.integer("axis", INT32_MAX), first.size());
  bool stays_apart = first.size() == 4 && axis == 1;
  Parts parts;
  for (std::size_t i = 0; i < call.node.inputs.size(); ++i) {
    const Value& value = call.value(i);
    Shape own = call.shape(i);
    require(own.size() == first.size() && value.type == call.type(), "its inputs differ in rank or type");
    own[axis] = first[axis];
    require(own == first, "{} and {} do not fit", format_shape(first), format_shape(call.shape(i)));
    stays_apart &=
        !value.grid && !value.parts[0].view.is_constant() && parts.size() + value.parts.size() <= 64;
    parts.insert(parts.end(), value.parts.begin(), value.parts.end());
  }
  if (stays_apart) return call.give({call.type(), parts});
  std::vector<View> views;
  views.reserve(call.node.inputs.size());
  for (std::size_t i = 0; i < call.node.inputs.size(); ++i) views.push_back(call.view(i));
  call.give(call.builder.concatenated(views, axis));
}

void tile(Call& call) {
  const View x = call.view();
  const Shape repeats = call.needed("", 1);
  require(repeats.size() == x.rank(), "it needs a count for each axis");
  Shape apart;
  Shape repeated;
  Shape whole;
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    apart.insert(apart.end(), {1, x.shape[axis]});
    repeated.insert(repeated.end(), {repeats[axis], x.shape[axis]});
    whole.push_back(repeats[axis] * x.shape[axis]);
  }
  call.give(call.builder.reshaped(call.builder.reshaped(x, apart).broadcast_to(repeated), whole));
}

void depth_to_space(Call& call) {
  const View x = call.view();
  const Index side = call.integer("blocksize", 0);
  require(x.rank() == 4 && side > 0 && side <= 4096, "it takes a picture and a block size");
  const Shape& own = x.shape;
  const Index channels = own[1] / side / side;
  const View blocks = call.text("mode", "DCR") == "DCR"
                          ? call.builder.reshaped(x, {own[0], side, side, channels, own[2], own[3]})
                                .permuted({0, 3, 4, 1, 5, 2})
                          : call.builder.reshaped(x, {own[0], channels, side, side, own[2], own[3]})
                                .permuted({0, 1, 4, 2, 5, 3});
  call.give(call.builder.reshaped(blocks, {own[0], channels, own[2] * side, own[3] * side}));
}

}  // namespace

Lowerings shape_ops() {
  return {
      {"Concat", concatenate},

      {"DepthToSpace", depth_to_space},
      {"Expand",
       [](Call& call) { call.give(call.view().broadcast_to(broadcast(call.shape(), call.needed("", 1)))); }},
      {"Flatten", flatten},
      {"Identity", [](Call& call) { call.give(call.value(0)); }},
      {"Reshape", reshape},

      {"Slice", slice},
      {"Split", split},
      {"Squeeze", squeeze},
      {"Tile", tile},
      {"Transpose", transpose},
      {"Unsqueeze", unsqueeze}};
}

}  // namespace inferry::builtin
