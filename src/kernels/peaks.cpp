#include "kernels/peaks.h"

#include <cmath>
#include <limits>

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/peaks.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace inferry::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// Which lanes are over the limit or NaN. `std::int16_t` stands for the bits of a float16.
template <class Tag, class Stored>
HWY_INLINE auto over(Tag tag, const Stored* values, Stored limit) {
  const auto loaded = hn::LoadU(tag, values);
  if constexpr (std::is_same_v<Stored, float>) {
    return hn::Not(hn::Le(loaded, hn::Set(tag, limit)));
  } else if constexpr (std::is_same_v<Stored, std::int16_t>) {
    const auto magnitude = hn::And(loaded, hn::Set(tag, 0x7FFF));
    const auto ordered = hn::IfThenElse(hn::Lt(loaded, hn::Zero(tag)), hn::Neg(magnitude), magnitude);
    return hn::Or(hn::Gt(ordered, hn::Set(tag, limit)), hn::Gt(magnitude, hn::Set(tag, 0x7C00)));
  } else {
    return hn::Gt(loaded, hn::Set(tag, limit));
  }
}

/// Marks the cells that hold a value over `limit`, scanning along whichever axis is contiguous.
/// Returns false if neither is, or if it is shorter than a vector.
template <class Stored>
bool mark_as(const Matrix& scores, Stored limit, std::uint8_t* marks) {
  const hn::ScalableTag<Stored> tag;
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(tag));
  const bool along_cells = scores.cell_stride == sizeof(Stored);
  const std::int64_t length = along_cells ? scores.cells : scores.channels;
  const std::int64_t runs = along_cells ? scores.channels : scores.cells;
  const std::int64_t run_stride = along_cells ? scores.channel_stride : scores.cell_stride;
  if (length < lanes || (!along_cells && scores.channel_stride != sizeof(Stored))) return false;

  for (std::int64_t run = 0; run < runs; ++run) {
    const auto* values = reinterpret_cast<const Stored*>(scores.data + run * run_stride);
    for (std::int64_t next = 0; next < length; next += lanes) {
      const std::int64_t start = std::min(next, length - lanes);
      const auto mask = over(tag, values + start, limit);
      if (HWY_LIKELY(hn::AllFalse(tag, mask))) continue;
      if (!along_cells) {
        marks[run] = 1;
        break;
      }
      std::array<Stored, hn::MaxLanes(tag)> hits;
      hn::StoreU(hn::IfThenElseZero(mask, hn::Set(tag, 1)), tag, hits.data());
      for (std::int64_t lane = 0; lane < lanes; ++lane)
        marks[start + lane] |= static_cast<std::uint8_t>(hits[lane]);
    }
  }
  return true;
}

/// Compares in the stored type, with a limit that errs on the low side.
bool mark_candidates(const Matrix& scores, float threshold, std::uint8_t* marks) {
  const float step = std::floor(threshold / scores.quantization.scale - 0.01F) +
                     static_cast<float>(scores.quantization.zero_point);
  const int half = Float16::from(threshold).bits;
  switch (scores.type) {
    case DataType::float32: return mark_as(scores, threshold, marks);
    case DataType::float16:
      return mark_as(scores, static_cast<std::int16_t>((half < 0x8000 ? half : 0x8000 - half) - 1), marks);
    case DataType::int8:
      return step >= -128 && mark_as(scores, static_cast<std::int8_t>(std::min(step, 127.0F)), marks);
    case DataType::uint8:
      return step >= 0 && mark_as(scores, static_cast<std::uint8_t>(std::min(step, 255.0F)), marks);
    default: return false;
  }
}

}  // namespace
}  // namespace inferry::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inferry::kernels {

HWY_EXPORT(mark_candidates);

Peak peak_of(const Matrix& scores, std::int64_t cell) {
  Peak peak{cell, 0, -std::numeric_limits<float>::infinity()};
  for (int channel = 0; channel < scores.channels && !std::isnan(peak.value); ++channel) {
    if (const float value = scores.at(cell, channel); !(value <= peak.value)) peak = {cell, channel, value};
  }
  return peak;
}

std::vector<Peak> find_peaks(const Matrix& scores, float threshold) {
  std::vector<std::uint8_t> marks(scores.cells);
  const bool marked = HWY_DYNAMIC_DISPATCH(mark_candidates)(scores, threshold, marks.data());
  std::vector<Peak> peaks;
  for (std::int64_t cell = 0; cell < scores.cells; ++cell) {
    if (marked && marks[cell] == 0) continue;
    if (const Peak peak = peak_of(scores, cell); !(peak.value <= threshold)) peaks.push_back(peak);
  }
  return peaks;
}

}  // namespace inferry::kernels
#endif
