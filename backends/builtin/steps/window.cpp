#include "builtin/steps/window.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "builtin/program/epilogue.h"

namespace inferry::builtin {
namespace {

constexpr Index floats_in_pointer = sizeof(void*) / sizeof(float);

bool is_within(Index at, Index length) {
  return static_cast<std::uint64_t>(at) < static_cast<std::uint64_t>(length);
}

/// A row of the input. One of padding has no width.
struct Line {
  const std::byte* start;
  Index width;
  Index pixel_bytes;
  Index repeat;
  const std::byte* padding;
};

inline void point_along(const Line line, Index x, Index step, Index count, const std::byte** out) {
  Index first = 0;
  while (first < count && x + first * step < 0) out[first++] = line.padding;
  while (first < count && x + (count - 1) * step >= line.width) out[--count] = line.padding;
  if (line.repeat > 1) {
    for (Index i = first; i < count; ++i)
      out[i] = line.start + (x + i * step) / line.repeat * line.pixel_bytes;
  } else {
    for (Index i = first; i < count; ++i) out[i] = line.start + (x + i * step) * line.pixel_bytes;
  }
}

}  // namespace

Taps::Taps(Parts parts, const Window& window, Index groups, std::uint32_t padding, bool may_merge)
    : parts_(std::move(parts)), window_(window), shape_(shape_of(parts_)) {
  const Index channels = shape_[1];
  merges_ = may_merge && parts_.size() == 1 && parts_[0].view.shape == shape_ && channels < 16 &&
            parts_[0].view.strides[3] == channels && window.dilation[1] == 1 && window.kernel[1] > 1;
  if (merges_) depths_.assign(window.kernel[0], window.kernel[1] * channels);
  for (Index tap = 0; !merges_ && tap < window.taps(); ++tap) {
    for (const Part& part : parts_)
      depths_.push_back(part.view.shape[1] / groups * static_cast<Index>(size_of(part.view.buffer->type)) /
                        4);
  }
  depths_in_all_ = std::reduce(depths_.begin(), depths_.end());
  padding_.assign(merges_ ? depths_[0] : channels, padding);
}

Index Taps::scratch_for(Index pixels) const {
  return pixels * std::ssize(depths_) * (floats_in_pointer + (merges_ ? depths_[0] : 0));
}

void Taps::point_at(const Work& work, const Run& run, const std::byte** table, Index count) const {
  const auto* padding = reinterpret_cast<const std::byte*>(padding_.data());
  const Index tap_stride = count * std::ssize(parts_);
  for (const auto& [view, repeat_y, repeat_x] : parts_) {
    const auto size = static_cast<Index>(size_of(view.buffer->type));
    const std::byte* image = work.at<std::byte>(view) + run.image * view.strides[0] * size;
    const std::byte** out = table;
    for (Index tap_y = 0; tap_y < window_.kernel[0]; ++tap_y) {
      const Index y = window_.source(0, run.y, tap_y);
      const bool has_row = is_within(y, shape_[2]);
      const Index stored_y = repeat_y > 1 ? y / repeat_y : y;
      const Line line{image + (has_row ? stored_y : 0) * view.strides[2] * size, has_row ? shape_[3] : 0,
                      view.strides[3] * size, repeat_x, padding};
      for (Index tap_x = 0; tap_x < window_.kernel[1]; ++tap_x, out += tap_stride)
        point_along(line, window_.source(1, run.x, tap_x), window_.stride[1], run.length, out);
    }
    table += count;
  }
}

/// At the left and right edges, a segment is put together in `spare`.
void Taps::point_at_merged(const Work& work, const Run& run, const std::byte** table, Index count,
                           float*& spare) const {
  const View& view = parts_[0].view;
  const Index channels = shape_[1];
  const Index taps = window_.kernel[1];
  const Index step = window_.stride[1];
  const Index whole = std::max<Index>(shape_[3] - taps + 1, 0);
  for (Index tap_y = 0; tap_y < window_.kernel[0]; ++tap_y, table += count) {
    const Index y = window_.source(0, run.y, tap_y);
    if (!is_within(y, shape_[2])) {
      std::fill_n(table, run.length, reinterpret_cast<const std::byte*>(padding_.data()));
      continue;
    }
    const float* row = work.at(view) + run.image * view.strides[0] + y * view.strides[2];
    for (Index i = 0, x = window_.source(1, run.x, 0); i < run.length; ++i, x += step) {
      table[i] = reinterpret_cast<const std::byte*>(is_within(x, whole) ? row + x * channels : spare);
      if (is_within(x, whole)) continue;
      for (Index at = x * channels; at < (x + taps) * channels; ++at)
        *spare++ = is_within(at, shape_[3] * channels) ? row[at] : 0;
    }
  }
}

Rows Taps::rows(const Work& work, Index first_pixel, Index count, float* scratch) const {
  const auto** table = reinterpret_cast<const std::byte**>(scratch);
  float* spare = scratch + count * std::ssize(depths_) * floats_in_pointer;
  const auto [height, width] = window_.output;
  Run run{first_pixel / width / height, first_pixel / width % height, first_pixel % width, 0};
  for (Index done = 0; done < count; done += run.length) {
    run.length = std::min(width - run.x, count - done);
    merges_ ? point_at_merged(work, run, table + done, count, spare)
            : point_at(work, run, table + done, count);
    run.x = 0;
    if (++run.y == height) run = {run.image + 1, 0, 0, run.length};
  }
  return {table, count, depths_, depths_in_all_};
}

Upcoming upcoming_for(const Work& work, const Parts& input, const Epilogue& epilogue, Index first, Index end,
                      Index all, Index lead) {
  Upcoming upcoming;
  const auto add = [&](const Buffer& buffer, Index ahead) {
    const double bytes =
        static_cast<double>(buffer.elements * size_of(buffer.type)) / static_cast<double>(all);
    const auto at = [&](Index pixel) {
      return work.buffers[buffer.number] +
             static_cast<Index>(bytes * static_cast<double>(std::min(pixel + ahead, all)));
    };
    upcoming.add({at(first), at(end)});
  };
  const Buffer* last = nullptr;
  for (const Part& part : input) {
    if (std::exchange(last, part.view.buffer.get()) != part.view.buffer.get()) add(*last, lead + end - first);
  }
  for (const Buffer* buffer : epilogue.tensors()) add(*buffer, lead);
  return upcoming;
}

std::vector<Panel> panels_of(Index columns, const Kernels& kernels) {
  std::vector<Panel> panels;
  for (Index first = 0; first < columns; first += panels.back().width) {
    const Index left = columns - first;
    const Index width = round_up(divide_up(left, divide_up(left, kernels.panel)), kernels.lanes);
    panels.push_back({first, std::min(width, left), width});
  }
  return panels;
}

}  // namespace inferry::builtin
