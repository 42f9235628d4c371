#include "predict/fast_yolo/probes.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include "core/data/frame.h"
#include "kernels/matrix.h"

namespace inferry::predict {

Frame probe_picture(Size size) {
  Frame frame = allocate_frame(PixelFormat::rgb, size);
  std::minstd_rand random(1);
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  for (int i = 0; i < 200; ++i) {
    const int width = i == 0 ? size.width : 1 + below(size.width / (1 + i / 16) + 1) % size.width;
    const int height = i == 0 ? size.height : 1 + below(size.height / (1 + i / 16) + 1) % size.height;
    const int left = below(size.width - width + 1);
    const int top = below(size.height - height + 1);
    const std::array colour{below(256), below(256), below(256)};
    for (int y = top; y < top + height; ++y) {
      for (int x = 3 * left; x < 3 * (left + width); ++x)
        pixels_of(frame)[y * frame.planes[0].stride + x] = colour[x % 3];
    }
  }
  return frame;
}

double correlation(const Tensor& small, const Tensor& large) {
  const kernels::Matrix a = kernels::Matrix::of(small, 1, 2, 3);
  const kernels::Matrix b = kernels::Matrix::of(large, 1, 2, 3);
  const std::int64_t above = (large.shape[2] - small.shape[2]) / 2;
  const std::int64_t beside = (large.shape[3] - small.shape[3]) / 2;
  const std::int64_t top = std::min(above, small.shape[2] / 4);
  const std::int64_t left = std::min(beside, small.shape[3] / 4);
  const std::int64_t columns = small.shape[3] - 2 * left;
  const std::int64_t count = (small.shape[2] - 2 * top) * columns;
  double both = 0;
  double a_alone = 0;
  double b_alone = 0;
  for (std::int64_t channel = 0; channel < a.channels; ++channel) {
    std::array<double, 5> sums{};
    for (std::int64_t cell = 0; cell < count; ++cell) {
      const std::int64_t row = top + cell / columns;
      const std::int64_t column = left + cell % columns;
      const double x = a.at(row * small.shape[3] + column, channel);
      const double y = b.at((above + row) * large.shape[3] + beside + column, channel);
      sums = {sums[0] + x, sums[1] + y, sums[2] + x * y, sums[3] + x * x, sums[4] + y * y};
    }
    const auto cells = static_cast<double>(count);
    both += sums[2] - sums[0] * sums[1] / cells;
    a_alone += sums[3] - sums[0] * sums[0] / cells;
    b_alone += sums[4] - sums[1] * sums[1] / cells;
  }
  return both / std::sqrt(a_alone * b_alone);
}

double mean_error(const Tensor& found, const Tensor& wanted, std::span<const Rect> areas) {
  if (found.shape != wanted.shape) return std::numeric_limits<double>::infinity();
  const kernels::Matrix a = kernels::Matrix::of(found, 1, 2, 3);
  const kernels::Matrix b = kernels::Matrix::of(wanted, 1, 2, 3);
  double error = 0;
  double count = 0;
  for (const Rect& area : areas) {
    for (std::int64_t i = 0; i < std::int64_t{area.width} * area.height; ++i) {
      const std::int64_t cell = (area.y + i / area.width) * wanted.shape[3] + area.x + i % area.width;
      for (std::int64_t channel = 0; channel < a.channels; ++channel, ++count)
        error += std::abs(a.at(cell, channel) - b.at(cell, channel));
    }
  }
  return error / count;
}

Tensor noisy_prototypes(std::int64_t channels, Size size) {
  Tensor noise = Tensor::allocate({.shape = {1, channels, size.height / 32 + 1, size.width / 32 + 1}});
  std::minstd_rand random(1);
  for (float& value : noise.values<float>()) value = static_cast<float>(random() % 2001) / 1000 - 1;
  return noise;
}

}  // namespace inferry::predict
