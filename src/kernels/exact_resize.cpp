#include "kernels/exact_resize.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "core/data/frame.h"
#include "kernels/preprocess.h"

namespace inferry::kernels {
namespace {

/// Two neighbouring inputs, with weights of 11 bits.
struct Tap {
  std::ptrdiff_t first;
  std::ptrdiff_t second;
  int first_weight;
  int second_weight;
};

/// Beyond the edge, a row's outputs copy the edge, and a column's blend it with itself.
std::vector<Tap> taps_for(int inputs, int outputs, bool is_row) {
  const double step = 1 / (1.0 * outputs / inputs);
  const auto weight = [](float share) { return static_cast<int>(std::nearbyint(share * 2048)); };
  std::vector<Tap> taps;
  taps.reserve(outputs);
  for (int i = 0; i < outputs; ++i) {
    const auto place = static_cast<float>((i + 0.5) * step - 0.5);
    const auto first = static_cast<int>(std::floor(place));
    const float fraction =
        is_row && (first < 0 || first >= inputs - 1) ? 0 : place - static_cast<float>(first);
    taps.push_back({std::clamp(first, 0, inputs - 1), std::clamp(first + 1, 0, inputs - 1),
                    weight(1 - fraction), weight(fraction)});
  }
  return taps;
}

}  // namespace

bool is_opencvs(const Frame& frame, const ImageTransform& transform) {
  const Box& source = transform.source;
  const bool is_whole = source.x1 == 0 && source.y1 == 0 &&
                        source.x2 == static_cast<float>(transform.picture.width) &&
                        source.y2 == static_cast<float>(transform.picture.height);
  return is_whole && !transform.antialias && !is_yuv(frame.format) && frame.pixel_aspect == 1;
}

Frame resize_as_opencv(const Frame& frame, Size size) {
  const Frame from = frame.orientation == Orientation::upright ? frame.to_host()
                                                               : to_upright_rgb(frame, frame.upright_size());
  const std::ptrdiff_t channels = plane_formats(from.format)[0].channels;
  const std::vector<Tap> across = taps_for(from.size.width, size.width, true);
  const Plane& plane = from.planes[0];
  Frame to = allocate_frame(from.format, size);
  std::uint8_t* row = pixels_of(to);
  for (const Tap& down : taps_for(from.size.height, size.height, false)) {
    const std::uint8_t* upper = plane.data + down.first * plane.stride;
    const std::uint8_t* lower = plane.data + down.second * plane.stride;
    std::uint8_t* out = std::exchange(row, row + to.planes[0].stride);
    for (const Tap& tap : across) {
      for (std::ptrdiff_t channel = 0; channel < channels; ++channel) {
        const auto share = [&](const std::uint8_t* line, int weight) {
          const int blended = line[tap.first * channels + channel] * tap.first_weight +
                              line[tap.second * channels + channel] * tap.second_weight;
          return (weight * (blended >> 4)) >> 16;
        };
        *out++ = static_cast<std::uint8_t>(
            (share(upper, down.first_weight) + share(lower, down.second_weight) + 2) >> 2);
      }
    }
  }
  return to;
}

}  // namespace inferry::kernels
