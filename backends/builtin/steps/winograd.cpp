// A 3x3 convolution with fewer multiplications: tiles of the input and the filters are both taken to a few
// points, multiplied there with one matrix product a position, and taken back.
#include <algorithm>
#include <utility>

#include "builtin/program/epilogue.h"
#include "builtin/program/memory.h"
#include "builtin/steps/convolution.h"

namespace inferry::builtin {
namespace {

/// So few stay in the second cache between the three steps, and so many repay fetching the weights.
constexpr Index most_tiles = 3 * block_rows;

using FilterRow = std::array<float, 3>;

/// For each distinct position along one axis, what each of the three taps adds to its weight.
std::vector<FilterRow> filter_transform(Tiling tiling) {
  const double a = f4_point;
  const std::vector<double> points = tiling == Tiling::f2   ? std::vector<double>{0, 1, -1}
                                     : tiling == Tiling::f4 ? std::vector<double>{0, a, -a, 1 / a, -1 / a}
                                                            : std::vector<double>{0, 1, -1, stride2_point};
  const bool skips = tiling == Tiling::f4_stride2;
  std::vector<FilterRow> rows;
  for (const double point : points) {
    double scale = 1;
    for (const double other : points) scale /= other == point ? 1 : point - other;
    rows.push_back({static_cast<float>(scale), static_cast<float>(skips ? 0 : scale * point),
                    static_cast<float>(scale * point * (skips ? 1 : point))});
  }
  rows.push_back({0, 0, 1});             // Infinity.
  if (skips) rows.push_back({0, 1, 0});  // All four odd pixels.
  return rows;
}

class Winograd {
 public:
  Winograd(const Builder& builder, const Convolution& convolution, Tiling tiling)
      : tiling_(tiling),
        input_(convolution.input),
        shape_(shape_of(input_)),
        window_(convolution.window),
        panels_(panels_of(convolution.outputs(), builder.kernels)),
        bias_(convolution.bias),
        across_(divide_up(window_.output[1], side_)),
        down_(divide_up(window_.output[0], side_)),
        tiles_(convolution.images() * across_ * down_),
        // Each part's last vector is stored whole.
        tile_stride_(
            round_up(shape_[1] + (input_.size() > 1 ? builder.kernels.lanes : 0), builder.kernels.lanes)) {
    const std::vector<FilterRow> transform = filter_transform(tiling);
    const Index distinct = std::ssize(transform);
    planes_ = distinct * distinct;
    for (Index position = 0; position < inputs_ * inputs_; ++position) {
      const auto own = [&](Index index) { return std::min(index, distinct - 1); };
      positions_.emplace_back(own(position / inputs_) * distinct + own(position % inputs_), position);
    }
    std::ranges::sort(positions_);
    const Index width = panels_.back().first + panels_.back().width;
    bias_.resize(width);
    const std::string form =
        fmt::format("winograd {} {} {}", static_cast<int>(tiling), panels_[0].width, width);
    weights_ = packed(convolution.weights, form, planes_ * shape_[1] * width,
                      [&](float* out) { pack(convolution, transform, out); });

    block_ = std::min(round_up(divide_up(tiles_, divide_up(tiles_, most_tiles)), block_rows), tiles_);
    blocks_ = divide_up(tiles_, block_);
    stripe_ = divide_up(std::ssize(panels_), blocks_ < 2 * builder.threads ? builder.threads : 1);
  }

  Index items() const { return blocks_ * divide_up(std::ssize(panels_), stripe_); }
  Index scratch() const {
    return std::ssize(positions_) * (spread_stride() + product_stride()) +
           block_ * side_ * side_ * widest_panel;
  }
  double multiplications(Index outputs) const {
    return static_cast<double>(tiles_ * std::ssize(positions_)) * static_cast<double>(shape_[1] * outputs);
  }

  void run(const Work& work, Index item, const Epilogue& epilogue) const {
    const Index first = item % blocks_ * block_;
    const Index count = std::min(block_, tiles_ - first);
    float* spread = work.scratch;
    float* products = spread + std::ssize(positions_) * spread_stride();
    std::array<const std::byte*, most_tiles> rows{};
    for (Index i = 0; i < count; ++i) {
      transform_input(work, first + i, spread + i * tile_stride_);
      rows.at(i) = reinterpret_cast<const std::byte*>(spread + i * tile_stride_);
    }
    const Index from = item / blocks_ * stripe_;
    const Index to = std::min(from + stripe_, std::ssize(panels_));
    Upcoming upcoming = upcoming_for(work, input_, epilogue, first, first + count, tiles_, across_ * 3 / 2);
    upcoming.spread_over((to - from) * std::ssize(positions_) * divide_up(count, block_rows));
    for (Index i = from; i < to; ++i) {
      multiply(work, {rows.data(), count, {&shape_[1], 1}, shape_[1]}, panels_[i], products, upcoming);
      transform_output(work, first, count, panels_[i], products, epilogue);
    }
  }

 private:
  // The extra line keeps the positions in different sets of the cache.
  Index spread_stride() const { return round_up(block_ * tile_stride_, 32) + 16; }
  Index product_stride() const { return round_up(block_ * panels_[0].width, 32) + 16; }

  /// As [panel][plane][input][column].
  void pack(const Convolution& convolution, const std::vector<FilterRow>& transform, float* out) const {
    const Index inputs = shape_[1];
    std::vector<float> filter(9 * inputs);
    for (const Panel& panel : panels_) {
      const Index plane = inputs * panel.width;
      std::vector<float> taps(9 * plane);
      std::vector<float> down(3 * plane);
      for (Index column = 0; column < panel.columns; ++column) {
        convolution.read_filter(panel.first + column, filter.data());
        for (Index i = 0; i < 9 * inputs; ++i) taps[i * panel.width + column] = filter[i];
      }
      const auto mix = [](const FilterRow row, const float* three, Index length, float* to) {
        for (Index i = 0; i < length; ++i)
          to[i] = row[0] * three[i] + row[1] * three[length + i] + row[2] * three[2 * length + i];
      };
      for (const FilterRow& y : transform) {
        mix(y, taps.data(), 3 * plane, down.data());
        for (const FilterRow& x : transform) mix(x, down.data(), plane, std::exchange(out, out + plane));
      }
    }
  }

  void transform_input(const Work& work, Index number, float* out) const {
    const Index image = number / (across_ * down_);
    const Index top = window_.source(0, number / across_ % down_ * side_, 0);
    const Index left = window_.source(1, number % across_ * side_, 0);
    InputTile tile{.out = out, .position_stride = spread_stride()};
    const auto offset = [](Index at, Index length, Index repeat, Index stride) {
      return at < 0 || at >= length ? -1 : (repeat > 1 ? at / repeat : at) * stride;
    };
    for (const auto& [view, repeat_y, repeat_x] : input_) {
      tile.data = work.at(view) + image * view.strides[0];
      tile.channels = view.shape[1];
      for (Index i = 0; i < inputs_; ++i) {
        tile.rows[i] = offset(top + i, shape_[2], repeat_y, view.strides[2]);
        tile.columns[i] = offset(left + i, shape_[3], repeat_x, view.strides[3]);
      }
      work.kernels.transform_input[static_cast<int>(tiling_)](tile);
      tile.out += tile.channels;
    }
  }

  void multiply(const Work& work, const Rows& rows, const Panel& panel, float* products,
                Upcoming& upcoming) const {
    Product product{.rows = rows,
                    .weight_stride = panel.width,
                    .columns = panel.columns,
                    .out_stride = panel.width,
                    .upcoming = &upcoming};
    const Index plane_size = shape_[1] * panel.width;
    for (const auto& [plane, position] : positions_) {
      product.rows.offset = position * spread_stride() * 4;
      product.weights = weights_.get() + planes_ * shape_[1] * panel.first + plane * plane_size;
      product.next_weights = product.weights + plane_size;
      product.out = products + position * product_stride();
      work.kernels.multiply[0](product);
    }
  }

  /// The tiles of one row are put side by side, so that the epilogue gets runs of pixels.
  void transform_output(const Work& work, Index first, Index count, const Panel& panel, float* products,
                        const Epilogue& epilogue) const {
    float* pixels = products + std::ssize(positions_) * product_stride();
    const auto [height, width] = window_.output;
    for (Index done = 0, run = 0; done < count; done += run) {
      const Index number = first + done;
      const Index x = number % across_ * side_;
      const Index y = number / across_ % down_ * side_;
      run = std::min({across_ - number % across_, count - done, Index{block_rows}});
      const Index row_stride = run * side_ * panel.width;
      for (Index i = 0; i < run; ++i) {
        work.kernels.transform_output[static_cast<int>(tiling_)](
            {products + (done + i) * panel.width, product_stride(), panel.width, &bias_[panel.first],
             pixels + i * side_ * panel.width, row_stride});
      }
      const Index image = number / (across_ * down_);
      for (Index row = 0; row < std::min(side_, height - y); ++row) {
        epilogue.run(work, {pixels + row * row_stride, panel.width}, (image * height + y + row) * width + x,
                     std::min(run * side_, width - x), panel.first, panel.columns);
      }
    }
  }

  Tiling tiling_;
  Index inputs_ = inputs_of(tiling_);
  Index side_ = outputs_of(tiling_);
  Parts input_;
  Shape shape_;
  Window window_;
  std::vector<Panel> panels_;
  std::vector<float> bias_;
  Index across_;
  Index down_;
  Index tiles_;
  Index tile_stride_;
  Index planes_ = 0;                                // Distinct sets of weights.
  std::vector<std::pair<Index, Index>> positions_;  // Each after its plane, in their order.
  std::shared_ptr<const float> weights_;
  Index block_ = 0;   // An item has so many tiles,
  Index stripe_ = 0;  // and so many panels.
  Index blocks_ = 0;
};

}  // namespace

View add_winograd(Builder& builder, const Convolution& convolution, Tiling tiling) {
  const Winograd winograd(builder, convolution, tiling);
  View out = builder.allocate(convolution.output_shape(), channels_last);
  Step step{
      .method = std::array{"Winograd 2x2", "Winograd 4x4", "Winograd, stride 2"}[static_cast<int>(tiling)],
      .epilogue = builder.epilogue_for(out, convolution.outputs()),
      .items = winograd.items(),
      .scratch = winograd.scratch(),
      .multiplications = winograd.multiplications(convolution.outputs()),
      .direct_multiplications = convolution.multiplications()};
  for (const Part& part : convolution.input) step.reads.push_back(part.view);
  step.run = [winograd, epilogue = step.epilogue](const Work& work, Index item) {
    winograd.run(work, item, *epilogue);
  };
  builder.add(std::move(step));
  return out;
}

}  // namespace inferry::builtin
