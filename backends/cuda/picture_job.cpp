#include "cuda/picture_job.h"

#include <algorithm>

#include "core/data/frame.h"
#include "kernels/color.h"

namespace inferry::cuda {
namespace {

/// `from` and `to` are fractions of the picture's side, which has `samples` of this plane, maybe with a half.
Axis axis_for(double from, double to, bool is_mirrored, double samples, int outputs, bool antialias) {
  const double step = (to - from) * samples / outputs;
  return {static_cast<float>((is_mirrored ? 1 - from : from) * samples),
          static_cast<float>(is_mirrored ? -step : step),
          static_cast<float>(antialias ? std::max(step, 1.0) : 1), static_cast<int>(std::ceil(samples))};
}

void plan_planes(const Frame& frame, const ImageTransform& transform, PictureJob& job) {
  using enum Orientation;
  const Orientation orientation = frame.orientation;
  const bool mirrors_both = orientation == turn_180 || orientation == transverse;
  const bool mirrors_across = mirrors_both || orientation == mirror || orientation == turn_270;
  const bool mirrors_down = mirrors_both || orientation == flip || orientation == turn_90;
  const auto stored_axis = [&](bool is_horizontal, bool is_mirrored, double samples) {
    const Box& used = transform.source;
    const double side = is_horizontal ? transform.picture.width : transform.picture.height;
    return axis_for((is_horizontal ? used.x1 : used.y1) / side, (is_horizontal ? used.x2 : used.y2) / side,
                    is_mirrored, samples, is_horizontal ? job.inner_width : job.inner_height,
                    transform.antialias);
  };
  job.is_turned = swaps_axes(orientation);
  const auto formats = plane_formats(frame.format);
  for (std::size_t i = 0; i < formats.size(); ++i) {
    const PlaneFormat& format = formats.at(i);
    job.planes[i] = {
        frame.planes.at(i).data, frame.planes.at(i).stride, format.channels,
        stored_axis(!job.is_turned, mirrors_across, std::ldexp(frame.size.width, -format.x_shift)),
        stored_axis(job.is_turned, mirrors_down, std::ldexp(frame.size.height, -format.y_shift))};
  }
}

void plan_values(const Frame& frame, const ImageTransform& transform, PictureJob& job) {
  const kernels::Affine rgb = kernels::to_rgb(frame);
  for (int channel = 0; channel < 3; ++channel) {
    const auto& mix = rgb.at(transform.color == ColorOrder::bgr ? 2 - channel : channel);
    for (int i = 0; i < 4; ++i) {
      const float luma = kernels::luma_weights[0] * rgb[0].at(i) + kernels::luma_weights[1] * rgb[1].at(i) +
                         kernels::luma_weights[2] * rgb[2].at(i);
      job.color[channel][i] = job.channels == 1 ? luma : mix.at(i);
    }
    job.mean[channel] = transform.mean.at(channel);
    job.deviation[channel] = transform.deviation.at(channel);
  }
  job.pad = transform.pad;
}

}  // namespace

std::optional<PictureJob> plan_picture(const Frame& frame, const ImageTransform& transform,
                                       const Shape& tensor) {
  const Size size = transform.tensor;
  const auto has_axes = [&](std::size_t channels, std::size_t rows) {
    return tensor.size() == 4 && (tensor[channels] == 1 || tensor[channels] == 3) &&
           tensor[rows] == size.height && tensor[rows + 1] == size.width;
  };
  const bool channels_last = has_axes(3, 1);
  if (channels_last == has_axes(1, 2) || transform.bicubic) return std::nullopt;

  PictureJob job{};
  job.width = size.width;
  job.height = size.height;
  job.channels = static_cast<int>(tensor[channels_last ? 3 : 1]);
  job.left = transform.target.x;
  job.top = transform.target.y;
  job.inner_width = transform.target.width;
  job.inner_height = transform.target.height;
  job.pixel_stride = channels_last ? job.channels : 1;
  job.channel_stride = channels_last ? 1 : std::ptrdiff_t{size.width} * size.height;
  plan_planes(frame, transform, job);
  plan_values(frame, transform, job);
  return job;
}

}  // namespace inferry::cuda
