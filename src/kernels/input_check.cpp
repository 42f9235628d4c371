#include "kernels/input_check.h"

#include <algorithm>
#include <cmath>

#include "core/data/tensor.h"
#include "core/error.h"
#include "kernels/preprocess.h"

namespace inferry::kernels {
namespace {

constexpr int checked_block = 8;

// In levels, of which a pixel has 256.
constexpr double most_mean_difference = 2.5;
constexpr double most_block_difference = 40;
constexpr float least_contrast = 32;
constexpr double least_colour = 3 * most_mean_difference;

/// A picture tensor's values as levels, less the mean.
class PictureLevels {
 public:
  PictureLevels(const Tensor& tensor, const ImageTransform& transform)
      : values_(as_float32(tensor)), transform_(transform), is_last_(tensor.layout == Layout::nhwc) {}

  int channels() const { return static_cast<int>(values_.shape[is_last_ ? 3 : 1]); }

  template <class Visit>
  void each(int channel, const Rect& part, Visit visit) const {
    const auto* values = static_cast<const float*>(values_.data);
    const std::ptrdiff_t width = transform_.tensor.width;
    const std::ptrdiff_t step = is_last_ ? channels() : 1;
    values += is_last_ ? channel : channel * width * transform_.tensor.height;
    for (int y = part.y; y < part.y + part.height; ++y) {
      for (int x = part.x; x < part.x + part.width; ++x)
        visit(values[(y * width + x) * step] * transform_.deviation[channel]);
    }
  }

  double mean(int channel, const Rect& part) const {
    double sum = 0;
    each(channel, part, [&](float level) { sum += level; });
    return sum / part.width / part.height;
  }

  /// The mean difference of red and blue.
  double colour() const {
    std::vector<float> first;
    each(0, transform_.target, [&](float level) { first.push_back(level + transform_.mean[0]); });
    double sum = 0;
    auto next = first.begin();
    each(2, transform_.target, [&](float level) { sum += std::abs(level + transform_.mean[2] - *next++); });
    return sum / static_cast<double>(first.size());
  }

  float contrast(int channel) const {
    float lowest = HUGE_VALF;
    float highest = -HUGE_VALF;
    each(channel, transform_.target, [&](float level) {
      lowest = std::min(lowest, level);
      highest = std::max(highest, level);
    });
    return highest - lowest;
  }

 private:
  Tensor values_;
  const ImageTransform& transform_;
  bool is_last_;
};

}  // namespace

Proven require_as_on_host(const Tensor& prepared, const Frame& picture, const ImageTransform& transform) {
  const Tensor reference = Tensor::allocate(prepared);
  Preprocessor().run(picture, transform, reference);
  const PictureLevels found(prepared, transform);
  const PictureLevels wanted(reference, transform);
  const Size size = transform.tensor;
  bool has_contrast = false;
  for (int channel = 0; channel < wanted.channels(); ++channel) {
    double sum = 0;
    for (int y = 0; y < size.height; y += checked_block) {
      for (int x = 0; x < size.width; x += checked_block) {
        const Rect block{x, y, std::min(checked_block, size.width - x),
                         std::min(checked_block, size.height - y)};
        const double difference = std::abs(found.mean(channel, block) - wanted.mean(channel, block));
        if (!(difference <= most_block_difference))
          fail("its picture differs from the processor's by {:.0f} levels at {}, {}", difference, x, y);
        sum += difference * block.width * block.height;
      }
    }
    // Padding that is right must not make up for a picture that is wrong.
    const double mean = sum / transform.target.width / transform.target.height;
    if (mean > most_mean_difference) fail("its picture differs from the processor's by {:.1f} levels", mean);
    has_contrast |= wanted.contrast(channel) >= least_contrast;
  }
  if (!has_contrast) return Proven::nothing;
  const bool may_have_colours = wanted.channels() == 3 && picture.format != PixelFormat::gray;
  return may_have_colours && wanted.colour() < least_colour ? Proven::shapes : Proven::colours;
}

}  // namespace inferry::kernels
