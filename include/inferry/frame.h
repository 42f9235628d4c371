#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>

#include "inferry/export.h"

namespace inferry {
namespace detail {
class DevicePixels;
}

/// All have 8 bits a sample. `nv12` has two planes (Y, UV); `i420`, `i422` and `i444` have three (Y, U, V).
enum class PixelFormat { rgb, bgr, rgba, bgra, gray, nv12, i420, i422, i444 };

/// How YUV maps to RGB. The other formats ignore both.
enum class ColorMatrix { bt601, bt709, bt2020 };
enum class ColorRange { limited, full };

/// What must be done to the stored pixels to show them upright. The numbers are EXIF's; turns are clockwise.
enum class Orientation {
  upright = 1,
  mirror = 2,
  turn_180 = 3,
  flip = 4,
  transpose = 5,
  turn_90 = 6,
  transverse = 7,
  turn_270 = 8
};

/// A hardware decoder may leave a picture in its device's memory. Callbacks and plugins get host memory.
enum class MemoryKind { host, dma_buf, cuda };

struct Size {
  int width = 0;
  int height = 0;

  bool operator==(const Size&) const = default;
};

struct Plane {
  const std::uint8_t* data = nullptr;
  std::ptrdiff_t stride = 0;  ///< Bytes from one row to the next; negative for bottom-up pictures.
};

/// A picture, as its producer stored it. Copies share the pixels.
struct INFERRY_API Frame {
  PixelFormat format = PixelFormat::rgb;
  Size size{};
  std::array<Plane, 3> planes{};
  ColorMatrix matrix = ColorMatrix::bt601;
  ColorRange range = ColorRange::limited;
  Orientation orientation = Orientation::upright;
  double pixel_aspect = 1;  ///< A stored pixel's width over its height.
  double time = 0;          ///< Seconds since the start of the stream.
  MemoryKind memory = MemoryKind::host;

  /// Released with the last copy of the frame; give it a deleter to learn when the pixels are free again.
  std::shared_ptr<const void> owner{};

  /// Stands for `planes` where the memory is not the host's.
  std::shared_ptr<const detail::DevicePixels> device{};

  /// Borrows pixels whose planes follow each other in memory. A `stride` of 0 means rows without padding;
  /// the U and V planes of `i420` and `i422` have half the stride. For other arrangements, set `planes`.
  static Frame wrap(PixelFormat format, const void* pixels, int width, int height, std::ptrdiff_t stride = 0);

  /// Decodes an image file.
  static Frame read(const std::filesystem::path& file);

  /// The size as it is shown. Results are given in these pixels.
  Size upright_size() const;

  /// The same picture with `planes` that can be read. A frame and its copies leave their device only once.
  Frame to_host() const;

  bool empty() const { return planes[0].data == nullptr && !device; }
};

/// Specialise this with `static Frame convert(const T&)` to pass your own picture type to `Model::predict`.
template <class T>
struct FrameAdapter {};

}  // namespace inferry
