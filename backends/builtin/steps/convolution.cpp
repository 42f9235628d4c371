#include "builtin/steps/convolution.h"

#include <algorithm>
#include <cmath>

namespace inferry::builtin {
namespace {

/// Whether both sides are 8-bit values in fact, and their sums fit 32 bits.
bool is_quantized(const Convolution& convolution) {
  const std::optional<Grid>& grid = convolution.input[0].view.buffer->grid;
  const std::vector<float>& steps = convolution.weights.buffer->steps;
  const auto is_on_grid = [&](const Part& part) { return part.view.buffer->grid == grid; };
  if (!grid || !std::ranges::all_of(convolution.input, is_on_grid) || convolution.depth() > 32768 ||
      (steps.size() != 1 && std::ssize(steps) != convolution.outputs()))
    return false;
  std::vector<float> filter(convolution.depth());
  for (Index output = 0; output < convolution.outputs(); ++output) {
    convolution.read_filter(output, filter.data());
    const auto is_byte = [step = steps[output % steps.size()]](float weight) {
      const float count = weight / step;
      return count > -128.5F && count < 127.5F && std::abs(count - std::rint(count)) < 1e-3F;
    };
    if (!std::ranges::all_of(filter, is_byte)) return false;
  }
  return true;
}

Factors narrowest_factors(const Builder& builder, const Convolution& convolution) {
  const auto can_use = [&](Factors factors) {
    return builder.kernels.has(factors) && std::ranges::all_of(convolution.input, [&](const Part& part) {
             return part.view.shape[1] / convolution.groups % factors_in_word(factors) == 0;
           });
  };
  if (can_use(Factors::int8) && is_quantized(convolution)) return Factors::int8;
  return builder.allows_bfloat16 && can_use(Factors::bfloat16) ? Factors::bfloat16 : Factors::float32;
}

/// Times are counted in multiplications of vectors.
class Costs {
 public:
  Costs(const Convolution& convolution, Index lanes)
      : window_(convolution.window),
        inputs_(convolution.weights.shape[1]),
        input_vectors_(divide_up(inputs_, lanes)),
        output_vectors_(divide_up(convolution.outputs(), lanes)) {}

  Index direct(Factors factors) const {
    const Index weights = window_.taps() * inputs_ * output_vectors_ / factors_in_word(factors);
    return weights * (window_.pixels() + fetching);
  }

  Index winograd(Tiling tiling) const {
    const Index side = outputs_of(tiling);
    const Index tiles = divide_up(window_.output[0], side) * divide_up(window_.output[1], side);
    const Index positions = Index{inputs_of(tiling)} * inputs_of(tiling);
    const Index products = inputs_ * output_vectors_;
    return tiles * positions * (products + 8 * input_vectors_ + 5 * output_vectors_) +
           std::min<Index>(positions, 36) * products * fetching;
  }

 private:
  static constexpr Index fetching = 8;  // A vector of weights, which comes from memory.

  Window window_;
  Index inputs_;
  Index input_vectors_;
  Index output_vectors_;
};

std::vector<Tiling> tilings_for(const Convolution& convolution) {
  using Pair = Window::Pair;
  const Window& window = convolution.window;
  if (convolution.groups > 1 || window.kernel != Pair{3, 3} || window.dilation != Pair{1, 1}) return {};
  if (window.stride == Pair{1, 1}) return {Tiling::f2, Tiling::f4};
  return window.stride == Pair{2, 2} ? std::vector{Tiling::f4_stride2} : std::vector<Tiling>{};
}

}  // namespace

void Convolution::read_filter(Index output, float* to) const {
  const float* filter = static_cast<const float*>(weights.data()) + output * weights.strides[0];
  const Index inputs = weights.shape[1];
  const Index stride = weights.strides[1];
  for (Index y = 0; y < window.kernel[0]; ++y) {
    for (Index x = 0; x < window.kernel[1]; ++x) {
      const float* tap = filter + y * weights.strides[2] + x * weights.strides[3];
      for (Index i = 0; i < inputs; ++i) *to++ = tap[i * stride];
    }
  }
}

View add_convolution(Builder& builder, Convolution convolution) {
  // Each tap would otherwise be many short segments, as after the slices of YOLOX's first layer.
  const bool has_thin_parts =
      convolution.weights.shape[1] < 8 * std::ssize(convolution.input) && convolution.window.taps() > 1;
  if (convolution.input.size() > 1 && (convolution.groups > 1 || has_thin_parts))
    convolution.input = {{builder.joined(convolution.input)}};
  convolution.input = builder.with_channels_last(std::move(convolution.input));
  if (convolution.groups > 1 && convolution.groups == convolution.outputs() &&
      convolution.weights.shape[1] == 1)
    return add_depthwise(builder, convolution);

  const Costs costs(convolution, builder.kernels.lanes);
  const Factors factors = narrowest_factors(builder, convolution);
  Index least =
      costs.direct(factors) / 10 * 9;  // Winograd's weights take more memory, so it must win clearly.
  std::optional<Tiling> best;
  for (const Tiling tiling : tilings_for(convolution)) {
    if (costs.winograd(tiling) >= least) continue;
    least = costs.winograd(tiling);
    best = tiling;
  }
  return best ? add_winograd(builder, convolution, *best) : add_direct(builder, convolution, factors);
}

}  // namespace inferry::builtin
