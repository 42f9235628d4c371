#include "builtin/program/strided_map.h"

#include <algorithm>

namespace inferry::builtin {

StridedMap::StridedMap(Function function, const Parameters& parameters, const View& out, const View& a,
                       const View& b)
    : function_(function), parameters_(parameters) {
  const std::array views{&out, &a, &b};
  for (std::size_t i = 0; i < 3; ++i) sizes_[i] = static_cast<Index>(size_of(views[i]->buffer->type));
  const Axes order = out.order();
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    const Axis next{out.shape[*axis], {out.strides[*axis], a.strides[*axis], b.strides[*axis]}};
    const auto continues = [&](int i) {
      return next.strides[i] == axes_.back().strides[i] * axes_.back().length;
    };
    if (!axes_.empty() && continues(0) && continues(1) && continues(2)) {
      axes_.back().length *= next.length;
    } else if (next.length != 1) {
      axes_.push_back(next);
    }
  }
  axes_.resize(std::max<std::size_t>(axes_.size(), 2));
  // Where the layout changes, the rows go along the axis that is read without gaps.
  const auto dense =
      std::find_if(axes_.begin() + 1, axes_.end(), [](const Axis& axis) { return axis.strides[1] == 1; });
  const bool turns = dense != axes_.end() && axes_[0].strides[1] > 1;
  if (turns) std::swap(axes_[1], *dense);

  constexpr Index item_elements = 8192;
  // In equal parts, since a small rest would miss the kernel's fast ways.
  const auto cut = [](Axis& axis, Index most) {
    axis.chunk = std::min(axis.length, round_up(divide_up(axis.length, divide_up(axis.length, most)), 16));
  };
  cut(axes_[0], turns ? 512 : item_elements);
  cut(axes_[1], divide_up(item_elements, axes_[0].chunk));
  for (const Axis& axis : axes_) items_ *= divide_up(axis.length, axis.chunk);
}

void StridedMap::run(const Kernels& kernels, Index item, const std::array<void*, 3>& data) const {
  std::array<Block, 3> blocks;
  for (std::size_t i = 0; i < 3; ++i) blocks[i] = {data[i], axes_[1].strides[i], axes_[0].strides[i]};
  std::array<Index, 2> lengths{};
  for (std::size_t number = 0; number < axes_.size(); ++number) {
    const Axis& axis = axes_[number];
    const Index chunks = divide_up(axis.length, axis.chunk);
    const Index first = item % chunks * axis.chunk;
    item /= chunks;
    if (number < 2) lengths[number] = std::min(axis.chunk, axis.length - first);
    for (std::size_t i = 0; i < 3; ++i)
      blocks[i].data = static_cast<std::byte*>(blocks[i].data) + first * axis.strides[i] * sizes_[i];
  }
  kernels.map({function_, parameters_, lengths[1], lengths[0], blocks[0], blocks[1], blocks[2]});
}

}  // namespace inferry::builtin
