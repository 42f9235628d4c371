// One pixel of an input tensor, from a picture as it is stored. The GPU's kernel and the host's tests share
// it.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

#ifdef __CUDACC__
#define INFERRY_ANYWHERE __host__ __device__
#else
#define INFERRY_ANYWHERE
#endif

namespace inferry::cuda {

/// Which stored samples make the outputs along one axis. A negative step mirrors.
struct Axis {
  float start;   ///< Where the first output begins.
  float step;    ///< Samples an output.
  float radius;  ///< Of the triangle that weighs them.
  int length;    ///< Stored samples.

  INFERRY_ANYWHERE float centre(int output) const {
    return fminf(fmaxf(start + (static_cast<float>(output) + 0.5F) * step - 0.5F, -0.5F),
                 static_cast<float>(length) - 0.5F);
  }
  INFERRY_ANYWHERE int first(float centre) const {
    return static_cast<int>(fmaxf(floorf(centre - radius) + 1, 0));
  }
  INFERRY_ANYWHERE int last(float centre) const {
    return static_cast<int>(fminf(ceilf(centre + radius) - 1, static_cast<float>(length - 1)));
  }
  INFERRY_ANYWHERE float weight(float centre, int sample) const {
    return fmaxf(radius - fabsf(static_cast<float>(sample) - centre), 0);
  }
};

struct StoredPlane {
  const std::uint8_t* data;
  std::ptrdiff_t stride;
  int channels;  ///< Interleaved; 0 for a plane that the format lacks.
  Axis across;
  Axis down;
};

/// Plain data, so that it travels to the GPU as a kernel's argument.
struct PictureJob {
  StoredPlane planes[3];
  bool is_turned;  ///< The stored rows are the tensor's columns.

  int width, height, channels;                  ///< Of the tensor.
  int left, top, inner_width, inner_height;     ///< Where the picture lands; the rest is padding.
  std::ptrdiff_t pixel_stride, channel_stride;  ///< In elements.

  float color[3][4];  ///< From the stored channels to the tensor's, with an offset.
  float pad;
  float mean[3];
  float deviation[3];
};

/// Adds the plane's first `count` channels, resampled, to `sums`.
INFERRY_ANYWHERE inline void resample(const StoredPlane& plane, int across, int down, int count,
                                      float* sums) {
  const float x = plane.across.centre(across);
  const float y = plane.down.centre(down);
  float total = 0;
  for (int row = plane.down.first(y); row <= plane.down.last(y); ++row) {
    for (int column = plane.across.first(x); column <= plane.across.last(x); ++column) {
      const float weight = plane.down.weight(y, row) * plane.across.weight(x, column);
      const std::uint8_t* pixel =
          plane.data + row * plane.stride + static_cast<std::ptrdiff_t>(column) * plane.channels;
      for (int channel = 0; channel < count; ++channel)
        sums[channel] += weight * static_cast<float>(pixel[channel]);
      total += weight;
    }
  }
  for (int channel = 0; channel < count; ++channel) sums[channel] /= total;
}

template <class Element>
INFERRY_ANYWHERE void write_pixel(const PictureJob& job, int x, int y, Element* tensor) {
  const int column = x - job.left;
  const int row = y - job.top;
  const bool is_inside = column >= 0 && column < job.inner_width && row >= 0 && row < job.inner_height;
  float stored[3] = {0, 0, 0};
  for (int plane = 0, filled = 0; is_inside && plane < 3 && job.planes[plane].channels > 0; ++plane) {
    const int count = job.planes[plane].channels < 3 ? job.planes[plane].channels : 3;  // Alpha is left out.
    resample(job.planes[plane], job.is_turned ? row : column, job.is_turned ? column : row, count,
             stored + filled);
    filled += count;
  }
  Element* pixel = tensor + (static_cast<std::ptrdiff_t>(y) * job.width + x) * job.pixel_stride;
  for (int channel = 0; channel < job.channels; ++channel) {
    const float* mix = job.color[channel];
    const float level =
        fminf(fmaxf(mix[0] * stored[0] + mix[1] * stored[1] + mix[2] * stored[2] + mix[3], 0), 255);
    pixel[channel * job.channel_stride] =
        static_cast<Element>(((is_inside ? level : job.pad) - job.mean[channel]) / job.deviation[channel]);
  }
}

}  // namespace inferry::cuda
