#include "kernels/preprocess.h"

#include <algorithm>

#include "core/data/frame.h"
#include "core/data/tensor.h"

namespace inferry::kernels {
namespace {

/// A picture tensor's axes, whatever their order.
struct Canvas {
  explicit Canvas(const Tensor& tensor) : data(static_cast<std::byte*>(tensor.data)) {
    const bool last = tensor.layout == Layout::nhwc;
    channels = static_cast<int>(tensor.shape[last ? 3 : 1]);
    channel_stride = tensor.strides[last ? 3 : 1];
    row_stride = tensor.strides[last ? 1 : 2];
    pixel_stride = tensor.strides[last ? 2 : 3];
  }
  std::byte* at(int x, int y) const { return data + y * row_stride + x * pixel_stride; }

  std::byte* data;
  int channels;
  std::ptrdiff_t channel_stride;
  std::ptrdiff_t row_stride;
  std::ptrdiff_t pixel_stride;
};

/// A stretch of one axis, as fractions of its length.
struct Span {
  double start;
  double end;

  Span mirrored_if(bool mirror) const { return mirror ? Span{1 - start, 1 - end} : *this; }
};

/// The used part of the picture along the stored rows and down the stored columns.
std::pair<Span, Span> stored_spans(Orientation orientation, const ImageTransform& transform) {
  using enum Orientation;
  const double width = transform.picture.width;
  const double height = transform.picture.height;
  Span across{transform.source.x1 / width, transform.source.x2 / width};
  Span down{transform.source.y1 / height, transform.source.y2 / height};
  if (swaps_axes(orientation)) std::swap(across, down);
  const bool both = orientation == turn_180 || orientation == transverse;
  return {across.mirrored_if(both || orientation == mirror || orientation == turn_270),
          down.mirrored_if(both || orientation == flip || orientation == turn_90)};
}

void plan_planes(const Frame& frame, const ImageTransform& transform, ResampleJob& job) {
  const auto [across, down] = stored_spans(frame.orientation, transform);
  const bool turned = swaps_axes(frame.orientation);
  const int length = turned ? transform.target.height : transform.target.width;
  const int lines = turned ? transform.target.width : transform.target.height;
  const auto formats = plane_formats(frame.format);
  const Filter::Kind kind = transform.bicubic     ? Filter::Kind::smooth_bicubic
                            : transform.antialias ? Filter::Kind::smooth_bilinear
                                                  : Filter::Kind::bilinear;
  for (std::size_t i = 0; i < formats.size(); ++i) {
    const PlaneFormat& format = formats[i];
    PlaneJob& plane = job.planes[i];
    job.lines[i].assign(length + Filter::padding, 0);
    plane.plane = frame.planes[i];
    plane.channels = format.channels;
    if (format.channels == 0) continue;

    const double width = 1.0 * frame.size.width / (1 << format.x_shift);
    const double height = 1.0 * frame.size.height / (1 << format.y_shift);
    plane.across.build(across.start * width, across.end * width, format.width(frame.size), length, kind);
    plane.down.build(down.start * height, down.end * height, format.height(frame.size), lines, kind);

    plane.columns = std::min(plane.across.reach, format.width(frame.size) - plane.across.origin);
    const int samples = plane.across.reach * format.channels + Filter::padding;
    job.blended.resize(std::max<std::size_t>(job.blended.size(), samples));
  }
}

void plan_values(const Frame& frame, const ImageTransform& transform, const Tensor& tensor,
                 ResampleJob& job) {
  job.color = to_rgb(frame);
  if (job.channels == 1) {
    for (std::size_t i = 0; i < 4; ++i) {
      job.color[0][i] = luma_weights[0] * job.color[0][i] + luma_weights[1] * job.color[1][i] +
                        luma_weights[2] * job.color[2][i];
    }
  } else if (transform.color == ColorOrder::bgr) {
    std::swap(job.color[0], job.color[2]);
  }
  const Quantization quantization = tensor.quantization.value_or(Quantization{});
  for (std::size_t channel = 0; channel < 3; ++channel) {
    for (std::size_t i = 0; i < 3; ++i) job.color[channel][i] /= blend_scale;
    job.gain[channel] = 1 / (transform.deviation[channel] * quantization.scale);
    job.offset[channel] =
        static_cast<float>(quantization.zero_point) - transform.mean[channel] * job.gain[channel];
  }
}

void fill_padding(const ImageTransform& transform, const Canvas& canvas, const ResampleJob& job) {
  const Rect& inner = transform.target;
  const Size size = transform.tensor;
  with_type(job.type, [&](auto value) {
    using T = decltype(value);
    const std::ptrdiff_t step = canvas.pixel_stride / static_cast<std::ptrdiff_t>(sizeof(T));
    for (int channel = 0; channel < canvas.channels; ++channel) {
      store_value(&value, job.type, std::nullopt, transform.pad * job.gain[channel] + job.offset[channel]);
      const auto fill = [&, pad = value](int y, int from, int to) {
        T* row = reinterpret_cast<T*>(canvas.at(0, y) + channel * canvas.channel_stride);
        if (step == 1) return std::fill(row + from, row + to, pad);
        for (int x = from; x < to; ++x) row[x * step] = pad;
      };
      for (int y = 0; y < size.height; ++y) {
        const bool crosses_picture = y >= inner.y && y < inner.y + inner.height;
        fill(y, 0, crosses_picture ? inner.x : size.width);
        if (crosses_picture) fill(y, inner.x + inner.width, size.width);
      }
    }
  });
}

}  // namespace

void Preprocessor::run(const Frame& frame, const ImageTransform& transform, const Tensor& tensor,
                       bool is_padded) {
  if (frame.device) return run(frame.to_host(), transform, tensor, is_padded);
  const Canvas canvas(tensor);
  const bool turned = swaps_axes(frame.orientation);
  job_.type = tensor.type;
  job_.channels = canvas.channels;
  job_.target = canvas.at(transform.target.x, transform.target.y);
  job_.line_stride = turned ? canvas.pixel_stride : canvas.row_stride;
  job_.pixel_stride = turned ? canvas.row_stride : canvas.pixel_stride;
  job_.channel_stride = canvas.channel_stride;
  plan_planes(frame, transform, job_);
  plan_values(frame, transform, tensor, job_);
  if (!is_padded) fill_padding(transform, canvas, job_);
  resample(job_);
}

Frame to_upright_rgb(const Frame& frame, Size size) {
  return to_upright_rgb(frame, ImageTransform::stretch(frame.upright_size(), size));
}

Frame to_upright_rgb(const Frame& frame, const ImageTransform& transform) {
  const Size size = transform.tensor;
  Frame rgb = allocate_frame(PixelFormat::rgb, size);
  Tensor pixels = Tensor::wrap(pixels_of(rgb), rgb.planes[0].stride * size.height, DataType::uint8,
                               {1, size.height, size.width, 3});
  pixels.layout = Layout::nhwc;
  Preprocessor().run(frame, transform, pixels);
  rgb.time = frame.time;
  return rgb;
}

}  // namespace inferry::kernels
