// Windows over each channel alone: depthwise convolution, and the maximum.
#include <bit>
#include <limits>

#include "builtin/program/epilogue.h"
#include "builtin/steps/convolution.h"

namespace inferry::builtin {
namespace {

/// `weights` is [tap][channel] and then the bias, in rows of whole vectors; without any, it takes the
/// maximum.
View add_sliding(Builder& builder, const Part& input, const Window& window,
                 const std::vector<float>& weights) {
  const bool is_maximum = weights.empty();
  const Index channels = input.view.shape[1];
  View out =
      builder.allocate({input.view.shape[0], channels, window.output[0], window.output[1]}, channels_last);
  const Index pixels = out.buffer->elements / channels;
  const float padding = is_maximum ? -std::numeric_limits<float>::infinity() : 0;
  const Taps taps({input}, window, 1, std::bit_cast<std::uint32_t>(padding), false);
  const Index rows = (window.taps() > 100 ? 1 : channels > 128 ? 3 : 8) * block_rows;
  const Index stride = std::ssize(weights) / (window.taps() + 1);
  const std::shared_ptr<Epilogue> epilogue = builder.epilogue_for(out, channels);
  const std::vector<Panel> panels = panels_of(channels, builder.kernels);
  const auto run = [=](const Work& work, Index item) {
    const Index count = std::min(rows, pixels - item * rows);
    Upcoming upcoming = upcoming_for(work, taps.parts(), *epilogue, item * rows, item * rows + count, pixels,
                                     window.kernel[0] / 2 * window.output[1]);
    upcoming.spread_over(std::ssize(panels) * divide_up(count, block_rows));
    Product product{.rows = taps.rows(work, item * rows, count, work.scratch + rows * widest_panel),
                    .weight_stride = stride,
                    .out = work.scratch,
                    .upcoming = &upcoming};
    for (const Panel& panel : panels) {
      product.rows.offset = panel.first * 4;
      product.weights = is_maximum ? nullptr : &weights[panel.first];
      product.bias = is_maximum ? nullptr : &weights[window.taps() * stride + panel.first];
      product.columns = panel.columns;
      product.out_stride = panel.width;
      (is_maximum ? work.kernels.window_maximum : work.kernels.depthwise)(product);
      epilogue->run(work, {product.out, panel.width}, item * rows, count, panel.first, panel.columns);
    }
  };
  const double multiplications = is_maximum ? 0 : static_cast<double>(out.buffer->elements * window.taps());
  builder.add({.method = is_maximum ? "maximum" : "depthwise",
               .reads = {input.view},
               .epilogue = epilogue,
               .items = divide_up(pixels, rows),
               .scratch = rows * widest_panel + taps.scratch_for(rows),
               .run = run,
               .multiplications = multiplications,
               .direct_multiplications = multiplications});
  return out;
}

}  // namespace

View add_depthwise(Builder& builder, const Convolution& convolution) {
  const Index taps = convolution.window.taps();
  const Index stride = round_up(convolution.outputs(), builder.kernels.lanes);
  std::vector<float> weights((taps + 1) * stride);
  std::vector<float> filter(taps + 1);
  for (Index channel = 0; channel < convolution.outputs(); ++channel) {
    convolution.read_filter(channel, filter.data());
    filter[taps] = convolution.bias[channel];
    for (Index tap = 0; tap <= taps; ++tap) weights[tap * stride + channel] = filter[tap];
  }
  return add_sliding(builder, convolution.input[0], convolution.window, weights);
}

View add_window_maximum(Builder& builder, const Part& input, const Window& window) {
  return add_sliding(builder, input, window, {});
}

}  // namespace inferry::builtin
