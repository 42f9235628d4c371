// A tile of pixels at a time: its samples are gathered into columns that stay in the cache, and multiplied.
#include <algorithm>
#include <array>
#include <vector>

#include "kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "deform_conv.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace inferry::ops::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

/// One filter over the whole tile.
void multiply(const float* weights, const float* columns, std::ptrdiff_t depth, float bias, float* sums) {
  const hn::CappedTag<float, deform_tile / 4> tag;
  const auto lanes = static_cast<std::ptrdiff_t>(hn::Lanes(tag));
  for (std::ptrdiff_t pixel = 0; pixel < deform_tile; pixel += 4 * lanes) {
    auto a = hn::Set(tag, bias);
    auto b = a;
    auto c = a;
    auto d = a;
    for (std::ptrdiff_t k = 0; k < depth; ++k) {
      const auto weight = hn::Set(tag, weights[k]);
      const float* row = columns + k * deform_tile + pixel;
      a = hn::MulAdd(weight, hn::LoadU(tag, row), a);
      b = hn::MulAdd(weight, hn::LoadU(tag, row + lanes), b);
      c = hn::MulAdd(weight, hn::LoadU(tag, row + 2 * lanes), c);
      d = hn::MulAdd(weight, hn::LoadU(tag, row + 3 * lanes), d);
    }
    hn::StoreU(a, tag, sums + pixel);
    hn::StoreU(b, tag, sums + pixel + lanes);
    hn::StoreU(c, tag, sums + pixel + 2 * lanes);
    hn::StoreU(d, tag, sums + pixel + 3 * lanes);
  }
}

}  // namespace inferry::ops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inferry::ops {

HWY_EXPORT(multiply);

void deform_conv(const DeformConv& conv, int first) {
  thread_local std::vector<float> columns;
  thread_local std::vector<Sample> samples;
  const int count = static_cast<int>(std::min<std::ptrdiff_t>(deform_tile, conv.pixels() - first));
  const std::ptrdiff_t taps = conv.taps();
  const std::ptrdiff_t plane_size = std::ptrdiff_t{conv.height} * conv.width;
  const int channels_an_offset = conv.channels / conv.offset_groups;
  columns.resize(conv.channels * taps * deform_tile);

  for (int group = 0; group < conv.offset_groups; ++group) {
    samples.clear();
    for (int i = 0; i < taps * count; ++i) samples.emplace_back(conv, group, i / count, first + i % count);
    for (std::ptrdiff_t channel = std::ptrdiff_t{group} * channels_an_offset,
                        end = channel + channels_an_offset;
         channel < end; ++channel) {
      for (std::ptrdiff_t tap = 0; tap < taps; ++tap) {
        float* row = &columns[(channel * taps + tap) * deform_tile];
        for (int i = 0; i < count; ++i) row[i] = samples[tap * count + i].from(conv.x + channel * plane_size);
      }
    }
  }

  const std::ptrdiff_t depth = conv.channels / conv.groups * taps;
  std::array<float, deform_tile> sums{};
  for (std::ptrdiff_t filter = 0; filter < conv.filters; ++filter) {
    const float* its_columns = &columns[filter / (conv.filters / conv.groups) * depth * deform_tile];
    HWY_DYNAMIC_DISPATCH(multiply)
    (conv.weights + filter * depth, its_columns, depth, conv.bias != nullptr ? conv.bias[filter] : 0,
     sums.data());
    std::copy_n(sums.begin(), count, conv.y + filter * conv.pixels() + first);
  }
}

}  // namespace inferry::ops
#endif
