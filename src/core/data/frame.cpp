#include "core/data/frame.h"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "core/data/device_pixels.h"
#include "core/error.h"

namespace inferry {

/// The deleter that marks a frame's owner. It has a name outside this file, so that modules' marks are known.
struct CopiedPixels {
  std::shared_ptr<const void> owner;
  std::shared_ptr<std::atomic<std::int64_t>> bytes;

  void operator()(const void* /*pixels*/) { owner.reset(); }
};

namespace {

/// Points the planes into one block, and returns that block's size.
std::size_t lay_out(Frame& frame, const std::uint8_t* block, std::ptrdiff_t stride) {
  const auto formats = plane_formats(frame.format);
  std::ptrdiff_t offset = 0;
  for (std::size_t i = 0; i < formats.size() && formats[i].channels > 0; ++i) {
    const PlaneFormat& plane = formats[i];
    const std::ptrdiff_t tight = std::ptrdiff_t{plane.width(frame.size)} * plane.channels;
    const std::ptrdiff_t padded = plane.channels == 1 ? stride >> plane.x_shift : stride;
    frame.planes[i].stride = i == 0 && stride != 0 ? stride : std::max(tight, padded);
    frame.planes[i].data = block == nullptr ? nullptr : block + offset;
    offset += frame.planes[i].stride * plane.height(frame.size);
  }
  return offset;
}

}  // namespace

std::array<PlaneFormat, 3> plane_formats(PixelFormat format) {
  switch (format) {
    case PixelFormat::rgb:
    case PixelFormat::bgr: return {{{3}}};
    case PixelFormat::rgba:
    case PixelFormat::bgra: return {{{4}}};
    case PixelFormat::gray: return {{{1}}};
    case PixelFormat::nv12: return {{{1}, {2, 1, 1}}};
    case PixelFormat::i420: return {{{1}, {1, 1, 1}, {1, 1, 1}}};
    case PixelFormat::i422: return {{{1}, {1, 1, 0}, {1, 1, 0}}};
    case PixelFormat::i444: return {{{1}, {1}, {1}}};
  }
  fail_usage("{} is not a pixel format", static_cast<int>(format));
}

void check_picture_size(std::int64_t width, std::int64_t height) {
  if (width <= 0 || height <= 0) fail_usage("a picture cannot be {}x{}; check its size", width, height);
  if (width > max_picture_side || height > max_picture_side || width * height > max_picture_pixels) {
    fail("the picture is {}x{}, over the limit of {} megapixels and {} a side; scale it down or tile it",
         width, height, max_picture_pixels / 1'000'000, max_picture_side);
  }
}

void check_frame(const Frame& frame) {
  check_picture_size(frame.size.width, frame.size.height);
  const auto formats = plane_formats(frame.format);
  for (std::size_t i = 0; !frame.device && i < formats.size() && formats[i].channels > 0; ++i) {
    const int row_bytes = formats[i].width(frame.size) * formats[i].channels;
    if (frame.planes[i].data == nullptr) fail_usage("plane {} of the frame has no pixels", i);
    if (std::abs(frame.planes[i].stride) < row_bytes) {
      fail_usage(
          "plane {} of the frame has a stride of {}, but a row takes {} bytes; give the stride in bytes", i,
          frame.planes[i].stride, row_bytes);
    }
  }
  if (frame.orientation < Orientation::upright || frame.orientation > Orientation::turn_270) {
    fail_usage("{} is not an orientation; use 1 to 8", static_cast<int>(frame.orientation));
  }
  if (!(frame.pixel_aspect >= 1.0 / 16 && frame.pixel_aspect <= 16)) {
    fail_usage("the frame's pixel aspect is {}; it must lie between 1/16 and 16", frame.pixel_aspect);
  }
}

Frame Frame::wrap(PixelFormat format, const void* pixels, int width, int height, std::ptrdiff_t stride) {
  check_picture_size(width, height);
  if (stride < 0 && is_yuv(format)) fail_usage("for a bottom-up YUV picture, set the planes one by one");
  Frame frame{.format = format, .size = {width, height}};
  lay_out(frame, static_cast<const std::uint8_t*>(pixels), stride);
  check_frame(frame);
  return frame;
}

Size Frame::upright_size() const {
  const int width =
      std::max(static_cast<int>(std::lround(size.width * pixel_aspect)), std::min(size.width, 1));
  return swaps_axes(orientation) ? Size{size.height, width} : Size{width, size.height};
}

Frame Frame::to_host() const {
  Frame frame = *this;
  if (!device) return frame;
  frame.planes = device->on_host().planes;
  frame.owner = device->on_host().owner;
  frame.memory = MemoryKind::host;
  frame.device.reset();
  return frame;
}

Frame pinned(const Frame& frame) {
  if (!frame.device) return frame;
  Frame held = frame;
  held.owner = frame.device->pin();
  return held.owner ? held : frame.to_host();
}

Frame counted_as_copy(Frame frame) {
  std::int64_t bytes = 0;
  for (const PlaneFormat& plane : plane_formats(frame.format))
    bytes += std::int64_t{plane.channels} * plane.width(frame.size) * plane.height(frame.size);
  frame.owner = {frame.planes[0].data,
                 CopiedPixels{frame.owner, std::make_shared<std::atomic<std::int64_t>>(bytes)}};
  return frame;
}

std::int64_t take_copied_bytes(const Frame& frame) {
  if (frame.device) return take_copied_bytes(frame.device->if_on_host());
  const auto* mark = std::get_deleter<CopiedPixels>(frame.owner);
  return mark != nullptr ? mark->bytes->exchange(0) : 0;
}

Frame allocate_frame(PixelFormat format, Size size) {
  check_picture_size(size.width, size.height);
  Frame frame{.format = format, .size = size};
  // The slack is for libraries whose vector stores run past the last row.
  const std::shared_ptr<std::uint8_t[]> block(new std::uint8_t[lay_out(frame, nullptr, 0) + 64]);
  lay_out(frame, block.get(), 0);
  frame.owner = block;
  return frame;
}

Frame copy_frame(const Frame& frame) {
  if (frame.device) return frame.to_host();
  check_frame(frame);
  const Frame fresh = allocate_frame(frame.format, frame.size);
  const auto formats = plane_formats(frame.format);
  for (std::size_t i = 0; i < formats.size() && formats[i].channels > 0; ++i) {
    const Plane& from = frame.planes[i];
    const std::ptrdiff_t row_bytes = fresh.planes[i].stride;
    for (int y = 0; y < formats[i].height(frame.size); ++y) {
      std::copy_n(from.data + y * from.stride, row_bytes, pixels_of(fresh, i) + y * row_bytes);
    }
  }
  Frame copy = frame;
  copy.planes = fresh.planes;
  copy.owner = fresh.owner;
  return copy;
}

}  // namespace inferry
