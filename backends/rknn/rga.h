// The binary interface of librga.so, which drives Rockchip's 2D engine. Only what inferry uses is here.
#pragma once

#include "core/data/image_transform.h"
#include "support/vendor_library.h"

namespace inferry::rknn {

enum class RgaFormat : std::int32_t { rgb = 0x200, bgr = 0x700, nv12 = 0xA00 };
enum class RgaColours : std::int32_t { unchanged, bt601_limited, bt601_full, bt709_limited };

inline constexpr int rga_synchronous = 1 << 19;

/// A whole buffer, with its padding.
struct RgaExtent {
  std::int32_t row_pixels;
  std::int32_t rows;
  RgaFormat format;
};

struct RgaPicture {
  void* addresses[2];
  std::int32_t layout[6];
  RgaColours colours;  ///< Of a destination: how the source's YUV is read.
  std::int32_t effects[12];
  std::uint32_t handle;
};

static_assert(sizeof(Rect) == 16);  // It is librga's rectangle too.
#if UINTPTR_MAX == UINT64_MAX
static_assert(sizeof(RgaPicture) == 96 && offsetof(RgaPicture, colours) == 40 &&
              offsetof(RgaPicture, handle) == 92);
#endif

/// A status over 0 is a success.
struct Rga {
  backends::VendorLibrary library{"INFERRY_RGA_LIBRARY",
                                  {"librga.so.2", "librga.so"},
                                  "install the board's librga, or set INFERRY_RGA_LIBRARY"};

  backends::Function<std::uint32_t(int, RgaExtent*)> import_buffer{library, "importbuffer_fd"};
  backends::Function<int(std::uint32_t)> release_buffer{library, "releasebuffer_handle"};
  backends::Function<RgaPicture(std::uint32_t, int, int, int, int, RgaFormat)> describe{
      library, "wrapbuffer_handle_t"};
  backends::Function<int(RgaPicture, RgaPicture, RgaPicture, Rect, Rect, Rect, int)> process{library,
                                                                                             "improcess"};
  backends::Function<int(RgaPicture, Rect, int, int)> fill{library, "imfill_t"};
  backends::Function<const char*(int)> explain{library, "imStrError_t"};
};

}  // namespace inferry::rknn
