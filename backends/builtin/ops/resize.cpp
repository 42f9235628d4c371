// Resizing and padding, one axis at a time.
#include <algorithm>
#include <cmath>

#include "builtin/ops/call.h"
#include "builtin/steps/axis.h"
#include "core/data/tensor.h"

namespace inferry::builtin {
namespace {

struct Resampling {
  bool is_linear = false;
  std::string coordinates;
  std::string rounding;

  /// In floats, as ONNX Runtime has it: a tie must fall the same way.
  float source_of(float at, float from, float to, float scale) const {
    if (coordinates == "asymmetric") return at / scale;
    if (coordinates == "align_corners") return to == 1 ? 0 : at * (from - 1) / (to - 1);
    if (coordinates == "pytorch_half_pixel" && to == 1) return 0;
    require(coordinates == "half_pixel" || coordinates == "pytorch_half_pixel", "it lacks the mode {}",
            coordinates);
    return (at + 0.5F) / scale - 0.5F;
  }

  float nearest(float at) const {
    if (rounding == "floor") return std::floor(at);
    if (rounding == "ceil") return std::ceil(at);
    return rounding == "round_prefer_ceil" ? std::floor(at + 0.5F) : std::ceil(at - 0.5F);
  }

  std::vector<Blend> blends(Index from, Index to, float scale) const {
    std::vector<Blend> all;
    for (Index i = 0; i < to; ++i) {
      const float exact =
          source_of(static_cast<float>(i), static_cast<float>(from), static_cast<float>(to), scale);
      const float at = std::clamp(is_linear ? exact : nearest(exact), 0.0F, static_cast<float>(from - 1));
      const Index first = std::min(static_cast<Index>(at), from - 1);
      all.push_back({first, std::min(first + 1, from - 1), at - static_cast<float>(first)});
    }
    return all;
  }
};

Resampling resampling_of(Call& call) {
  const std::string mode = call.text("mode", "nearest");
  require(mode == "nearest" || mode == "linear", "it lacks the mode {}", mode);
  require(call.integer("antialias", 0) == 0 && call.integer("exclude_outside", 0) == 0 &&
              call.text("keep_aspect_ratio_policy", "stretch") == "stretch",
          "it does not antialias, exclude the outside or keep the aspect ratio");
  // These are for modes that it lacks.
  call.attribute("cubic_coeff_a");
  call.attribute("extrapolation_value");
  const bool is_old = call.opset < 11;
  return {mode == "linear", call.text("coordinate_transformation_mode", is_old ? "asymmetric" : "half_pixel"),
          call.text("nearest_mode", is_old ? "floor" : "round_prefer_floor")};
}

/// How often each of the input's pixels is repeated, or 0 if the blends do anything else.
Index repeats_in(const std::vector<Blend>& blends, Index from) {
  const Index repeats = std::ssize(blends) % from == 0 ? std::ssize(blends) / from : 0;
  for (Index i = 0; repeats > 0 && i < std::ssize(blends); ++i) {
    if (blends[i].first != i / repeats || blends[i].weight != 0) return 0;
  }
  return repeats;
}

void resize(Call& call) {
  const Resampling resampling = resampling_of(call);
  require(!resampling.is_linear || is_float(call.type()), "it mixes only floats");
  const Shape shape = call.shape();
  const std::vector<double> scales =
      call.numbers("scales", call.opset < 11 ? 1 : 2).value_or(std::vector<double>{});
  const Shape sizes = call.integers("", 3).value_or(Shape{});
  const std::optional<Shape> named = call.integers("axes");
  const Axes axes = named ? axes_in(*named, shape.size()) : plain_order(shape.size());
  require(scales.size() + sizes.size() == axes.size() && (scales.empty() || sizes.empty()) &&
              product_of(shape) > 0,
          "it needs a scale or a size for each axis");

  std::map<std::size_t, std::vector<Blend>> changes;
  Shape repeats(shape.size(), 1);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const auto from = static_cast<float>(shape[axes[i]]);
    const float scale = sizes.empty() ? static_cast<float>(scales[i]) : static_cast<float>(sizes[i]) / from;
    const float to = sizes.empty() ? std::floor(scale * from) : static_cast<float>(sizes[i]);
    require(to >= 1 && to <= 0x1p20F && (call.opset >= 11 || scale >= 1), "it cannot scale an axis by {}",
            scale);
    if (scale == 1) continue;
    changes[axes[i]] = resampling.blends(shape[axes[i]], static_cast<Index>(to), scale);
    repeats[axes[i]] = repeats_in(changes[axes[i]], shape[axes[i]]);
  }
  View view = call.view();
  if (shape.size() == 4 && repeats[0] == 1 && repeats[1] == 1 && repeats[2] * repeats[3] > 0 &&
      !view.is_constant())
    return call.give({call.type(), {{view, repeats[2], repeats[3]}}});
  // The inner axes first, while there are fewer of their short runs.
  for (auto change = changes.rbegin(); change != changes.rend(); ++change)
    view = add_blends(call.builder, view, change->first, change->second);
  call.give(view);
}

View padded(Call& call, const View& view, std::size_t axis, Index before, Index after) {
  const std::string mode = call.text("mode", "constant");
  const Index length = view.shape[axis];
  if (mode == "constant") {
    const std::vector<double> value = call.numbers("value", 2).value_or(std::vector<double>{});
    const auto border = [&](Index count) {
      Shape shape = view.shape;
      shape[axis] = count;
      return make_constant(view.buffer->type, {}, {value.empty() ? 0 : value[0]}).broadcast_to(shape);
    };
    return call.builder.concatenated({border(before), view, border(after)}, axis);
  }
  require(mode == "edge" || (mode == "reflect" && std::max(before, after) < length), "it cannot pad so");
  std::vector<Blend> blends;
  for (Index i = -before; i < length + after; ++i) {
    const Index edge = std::clamp<Index>(i, 0, length - 1);
    const Index from = mode == "edge" ? edge : 2 * edge - i;
    blends.push_back({from, from});
  }
  return add_blends(call.builder, view, axis, blends);
}

void pad(Call& call) {
  call.attribute("mode");
  call.attribute("value");
  View view = call.view();
  const Axes axes = call.has(3) ? axes_in(*call.integers("", 3), view.rank()) : plain_order(view.rank());
  const Shape pads = call.integers("pads", 1).value_or(Shape{});
  const auto is_usable = [](Index count) { return count >= 0 && count <= 1 << 20; };
  require(
      pads.size() == 2 * axes.size() && std::ranges::all_of(pads, is_usable) && product_of(view.shape) > 0,
      "it does not take {} as its pads", fmt::join(pads, ","));
  for (std::size_t i = 0; i < axes.size(); ++i) {
    if (pads[i] + pads[axes.size() + i] > 0)
      view = padded(call, view, axes[i], pads[i], pads[axes.size() + i]);
  }
  call.give(view);
}

}  // namespace

Lowerings resize_ops() { return {{"Pad", pad}, {"Resize", resize}, {"Upsample", resize}}; }

}  // namespace inferry::builtin
