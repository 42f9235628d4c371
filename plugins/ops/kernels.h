// The arithmetic of the bundled ops, on plain float32 memory. The CPU's and the GPU's share this file.
#pragma once

#include <cmath>
#include <cstddef>

#ifdef __CUDACC__
#define INFERRY_ANYWHERE __host__ __device__
#else
#define INFERRY_ANYWHERE
#endif

namespace inferry::ops {

enum class Activation { leaky_relu, hard_sigmoid, hard_swish };

void activate(Activation kind, float alpha, const float* x, float* y, std::size_t count);

/// One picture of a modulated deformable convolution.
struct DeformConv {
  int channels, height, width;
  int filters, kernel_height, kernel_width;
  int out_height, out_width;
  int stride_y, stride_x, pad_y, pad_x, dilation_y, dilation_x;
  int groups, offset_groups;
  bool mask_is_logit;

  const float* x;
  const float* offsets;  ///< For each offset group and tap, a plane of dy and one of dx.
  const float* mask;
  const float* weights;
  const float* bias;  ///< May be null.
  float* y;

  INFERRY_ANYWHERE int taps() const { return kernel_height * kernel_width; }
  INFERRY_ANYWHERE std::ptrdiff_t pixels() const {
    return static_cast<std::ptrdiff_t>(out_height) * out_width;
  }
};

/// Where one tap reads for one output pixel: four neighbours, whose weights include the mask.
struct Sample {
  int index[4];
  float weight[4];

  INFERRY_ANYWHERE Sample(const DeformConv& conv, int offset_group, int tap, int pixel) : index{}, weight{} {
    const std::ptrdiff_t plane = offset_group * conv.taps() + tap;
    const int grid_y =
        pixel / conv.out_width * conv.stride_y - conv.pad_y + tap / conv.kernel_width * conv.dilation_y;
    const int grid_x =
        pixel % conv.out_width * conv.stride_x - conv.pad_x + tap % conv.kernel_width * conv.dilation_x;
    const float y = static_cast<float>(grid_y) + conv.offsets[2 * plane * conv.pixels() + pixel];
    const float x = static_cast<float>(grid_x) + conv.offsets[(2 * plane + 1) * conv.pixels() + pixel];
    if (!(y > -1 && x > -1 && y < static_cast<float>(conv.height) && x < static_cast<float>(conv.width)))
      return;
    float mask = conv.mask[plane * conv.pixels() + pixel];
    if (conv.mask_is_logit) mask = 1 / (1 + expf(-mask));
    for (int corner = 0; corner < 4; ++corner) {
      const int row = static_cast<int>(floorf(y)) + corner / 2;
      const int column = static_cast<int>(floorf(x)) + corner % 2;
      if (row < 0 || column < 0 || row >= conv.height || column >= conv.width) continue;
      index[corner] = row * conv.width + column;
      weight[corner] =
          mask * (1 - fabsf(y - static_cast<float>(row))) * (1 - fabsf(x - static_cast<float>(column)));
    }
  }

  INFERRY_ANYWHERE float from(const float* plane) const {
    return weight[0] * plane[index[0]] + weight[1] * plane[index[1]] + weight[2] * plane[index[2]] +
           weight[3] * plane[index[3]];
  }
};

inline constexpr int deform_tile = 64;

/// Computes up to `deform_tile` pixels from `first` on.
void deform_conv(const DeformConv& conv, int first);

// These only launch. Failures throw.
void activate_on_gpu(Activation kind, float alpha, const float* x, float* y, std::size_t count, void* stream);
void deform_conv_on_gpu(const DeformConv& conv, float* columns, void* stream);

}  // namespace inferry::ops
