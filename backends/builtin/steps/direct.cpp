// A convolution as one matrix product, whose rows are read where they lie.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "builtin/program/epilogue.h"
#include "builtin/program/memory.h"
#include "builtin/steps/convolution.h"
#include "core/digest.h"

namespace inferry::builtin {
namespace {

/// A panel of one group.
struct Slab : Panel {
  Index group = 0;
  Index start = 0;  ///< The widths of all before it.
};

/// A weight as its word holds it.
std::uint32_t bits_of(float weight, float step, Factors factors) {
  const auto bits = std::bit_cast<std::uint32_t>(weight);
  if (factors == Factors::int8) return static_cast<std::uint8_t>(static_cast<int>(std::rint(weight / step)));
  return factors == Factors::bfloat16 ? (bits + 0x7FFFU + (bits >> 16U & 1U)) >> 16U : bits;
}

class Direct {
 public:
  /// `zero` is the byte that stands for 0 in an input of 8 bits, and `step` what one more adds.
  Direct(const Builder& builder, const Convolution& convolution, Factors factors, int zero, float step)
      : factors_(factors),
        taps_(convolution.input, convolution.window, convolution.groups, (zero & 0xFFU) * 0x01010101U,
              factors == Factors::float32 && convolution.groups == 1),
        pixels_(convolution.images() * convolution.window.pixels()),
        lead_(convolution.window.kernel[0] / 2 * convolution.window.output[1]),
        words_(convolution.depth() / factors_in_word(factors)),
        group_bytes_(convolution.weights.shape[1] * 4 / factors_in_word(factors)) {
    const Index in_group = convolution.outputs() / convolution.groups;
    for (Index group = 0; group < convolution.groups; ++group) {
      for (const Panel& panel : panels_of(in_group, builder.kernels)) {
        slabs_.push_back({{group * in_group + panel.first, panel.columns, panel.width}, group, width_});
        width_ += panel.width;
      }
    }
    prepare_weights(convolution, zero, step);

    // An item's tile should fit the first cache, and its weights the second, where the next item finds them.
    const Index most_rows = std::clamp<Index>(3072 / slabs_[0].width / block_rows, 1, 32) * block_rows;
    blocks_ = divide_up(pixels_, most_rows);
    rows_ = std::min(round_up(divide_up(pixels_, blocks_), block_rows), pixels_);
    blocks_ = divide_up(pixels_, rows_);
    const Index for_threads = builder.threads > 1 ? divide_up(Index{4} * builder.threads, blocks_) : 1;
    stripe_ = divide_up(std::ssize(slabs_), std::max(divide_up(words_ * width_, 96 << 10), for_threads));
  }

  Index items() const { return blocks_ * divide_up(std::ssize(slabs_), stripe_); }
  Index scratch() const { return rows_ * widest_panel + taps_.scratch_for(rows_); }

  void run(const Work& work, Index item, const Epilogue& epilogue) const {
    const Index block = item % blocks_;
    const Index first = block * rows_;
    const Index count = std::min(rows_, pixels_ - first);
    Product product{.rows = taps_.rows(work, first, count, work.scratch + rows_ * widest_panel),
                    .out = work.scratch};
    const Index from = item / blocks_ * stripe_;
    const Index to = std::min(from + stripe_, std::ssize(slabs_));
    Upcoming upcoming = upcoming_for(work, taps_.parts(), epilogue, first, first + count, pixels_, lead_);
    upcoming.spread_over((to - from) * divide_up(count, block_rows));
    product.upcoming = from == 0 ? &upcoming : nullptr;
    for (Index i = from; i < to; ++i) {
      const Slab& slab = slabs_[i];
      product.rows.offset = slab.group * group_bytes_;
      product.weights = weights_.get() + slab.start * words_;
      product.weight_stride = product.out_stride = slab.width;
      product.columns = slab.columns;
      product.bias = &bias_[slab.start];
      product.offsets = &offsets_[slab.start];
      product.scales = &scales_[slab.start];
      const bool next_is_new = i + 1 < to ? block == 0 : block + 1 == blocks_ && to < std::ssize(slabs_);
      product.next_weights = next_is_new ? product.weights + slab.width * words_ : nullptr;
      work.kernels.multiply[static_cast<int>(factors_)](product);
      epilogue.run(work, {product.out, slab.width}, first, count, slab.first, slab.columns);
    }
  }

 private:
  /// After all words comes one more for each column: the sum of its 8-bit weights.
  void pack(const Convolution& convolution, const std::vector<float>& steps, float* out) const {
    std::vector<float> filter(convolution.depth());
    const Index in_word = factors_in_word(factors_);
    for (const Slab& slab : slabs_) {
      for (Index column = 0; column < slab.columns; ++column) {
        convolution.read_filter(slab.first + column, filter.data());
        const float step = steps[(slab.first + column) % steps.size()];
        int sum = 0;
        for (Index word = 0; word < words_; ++word) {
          std::uint32_t bits = 0;
          for (Index i = 0; i < in_word; ++i) {
            const std::uint32_t one = bits_of(filter[word * in_word + i], step, factors_);
            bits |= one << (32 / in_word * i);
            sum += static_cast<int>(one & 0x7FU) - static_cast<int>(one & 0x80U);
          }
          std::memcpy(out + slab.start * words_ + word * slab.width + column, &bits, sizeof(bits));
        }
        out[width_ * words_ + slab.start + column] = static_cast<float>(sum);
      }
    }
  }

  void prepare_weights(const Convolution& convolution, int zero, float step) {
    const std::vector<float> steps =
        factors_ == Factors::int8 ? convolution.weights.buffer->steps : std::vector{1.0F};
    const std::string form = fmt::format(
        "direct {} {} {} {} {}", static_cast<int>(factors_), convolution.groups, slabs_[0].width, width_,
        digest_of({reinterpret_cast<const char*>(steps.data()), steps.size() * sizeof(float)}));
    weights_ = packed(convolution.weights, form, width_ * (words_ + 1),
                      [&](float* out) { pack(convolution, steps, out); });
    bias_.resize(width_);
    offsets_.resize(width_);
    scales_.resize(width_);
    for (const Slab& slab : slabs_) {
      for (Index at = slab.start, output = slab.first; at < slab.start + slab.columns; ++at, ++output) {
        bias_[at] = convolution.bias[output];
        offsets_[at] = -zero * static_cast<int>(weights_.get()[width_ * words_ + at]);
        scales_[at] = step * steps[output % steps.size()];
      }
    }
  }

  Factors factors_;
  Taps taps_;
  Index pixels_;
  Index lead_;
  Index words_;
  Index group_bytes_;
  std::vector<Slab> slabs_;
  Index width_ = 0;
  Index rows_ = 0;    // An item has so many pixels,
  Index stripe_ = 0;  // and so many slabs.
  Index blocks_ = 0;
  std::shared_ptr<const float> weights_;
  std::vector<float> bias_;
  std::vector<std::int32_t> offsets_;
  std::vector<float> scales_;
};

}  // namespace

View add_direct(Builder& builder, const Convolution& convolution, Factors factors) {
  Convolution narrow = convolution;
  const Grid grid = convolution.input[0].view.buffer->grid.value_or(Grid{});
  const int zero = factors == Factors::int8 ? -grid.first - (builder.kernels.has_signed_rows ? 128 : 0) : 0;
  Step step{.method = std::array{"direct", "bfloat16", "int8"}[static_cast<int>(factors)]};
  for (Part& part : narrow.input) {
    View& view = part.view;
    if (factors == Factors::bfloat16) view = builder.map_buffer(Function::to_bfloat16, view);
    if (factors == Factors::int8) {
      const auto first = static_cast<float>(grid.first);
      if (view.buffer->unrounded) view.buffer = view.buffer->unrounded;
      view = builder.map_buffer(Function::to_steps, view,
                                {grid.step, first, first + 255, static_cast<float>(zero)});
    }
    step.reads.push_back(view);
  }
  const Direct direct(builder, narrow, factors, zero, grid.step);
  View out = builder.allocate(convolution.output_shape(), channels_last);
  step.epilogue = builder.epilogue_for(out, convolution.outputs());
  step.items = direct.items();
  step.scratch = direct.scratch();
  step.run = [direct, epilogue = step.epilogue](const Work& work, Index item) {
    direct.run(work, item, *epilogue);
  };
  step.direct_multiplications = convolution.multiplications();
  step.multiplications = step.direct_multiplications / static_cast<double>(factors_in_word(factors));
  builder.add(std::move(step));
  return out;
}

}  // namespace inferry::builtin
