// The vectorised half of preprocessing. It works a line at a time, so all that lies between the source's
// planes and the tensor stays in the first-level cache.
#pragma once

#include <cstddef>

#include "inferry/tensor.h"
#include "kernels/color.h"
#include "kernels/filter.h"

namespace inferry::kernels {

/// Blended rows hold 8-bit samples times this, which still fits a signed 16-bit number.
inline constexpr float blend_scale = 128;

struct PlaneJob {
  Plane plane;
  int channels = 0;  ///< 0 for a plane that the format lacks.
  int columns = 0;   ///< Only so many are read, from the origin of `across`.
  Filter down;
  Filter across;
};

/// A line is what one place in the stored rows becomes: a row of the tensor, or a column for a turned
/// picture.
struct ResampleJob {
  std::array<PlaneJob, 3> planes;
  Affine color{};  ///< From blended samples to the tensor's channel order.
  std::array<float, 3> gain{};
  std::array<float, 3> offset{};

  DataType type = DataType::float32;
  int channels = 3;
  std::byte* target = nullptr;
  std::ptrdiff_t line_stride = 0;
  std::ptrdiff_t pixel_stride = 0;
  std::ptrdiff_t channel_stride = 0;

  std::vector<std::uint16_t> blended;       ///< Scratch for one row of any plane.
  std::array<std::vector<float>, 3> lines;  ///< Scratch for one line of each stored channel.
};

void resample(ResampleJob& job);

}  // namespace inferry::kernels
