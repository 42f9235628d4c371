#include "media/pictures/jpeg_tiff.h"

#include <algorithm>

#include "core/data/frame.h"
#include "core/error.h"
#include "io/bytes.h"
#include "media/pictures/jpeg.h"
#include "media/pictures/tiff.h"

namespace inferry::media {
namespace {

using namespace std::string_view_literals;

/// What a strip or tile lacks to be a JPEG file: Adobe's mark that tells RGB from YCbCr, and the shared
/// tables.
std::string jpeg_header(std::string_view tables, bool is_ycbcr) {
  std::string header("\xFF\xD8\xFF\xEE\0\16Adobe\0\144\0\0\0\0"sv);
  header += is_ycbcr ? '\1' : '\0';
  if (tables.size() > 4) header += tables.substr(2, tables.size() - 4);
  return header;
}

void paste(const Frame& block, int x, int y, Size size, const Frame& whole) {
  if (block.format != whole.format || block.size.width < size.width || block.size.height < size.height)
    fail("it is damaged, for a part of it does not fit its place; copy it again");
  const std::ptrdiff_t channels = plane_formats(whole.format)[0].channels;
  for (int row = 0; row < size.height; ++row) {
    std::copy_n(block.planes[0].data + row * block.planes[0].stride, size.width * channels,
                pixels_of(whole) + (y + row) * whole.planes[0].stride + x * channels);
  }
}

}  // namespace

std::optional<Frame> decode_jpeg_tiff(std::string_view file) {
  using enum TiffTags::Tag;
  enum Colors { grey = 1, rgb = 2, ycbcr = 6 };
  const TiffTags tags(file);
  const std::int64_t colors = tags.number(photometric).value_or(0);
  if (tags.number(compression) != 7 || tags.number(bits) != 8 || tags.number(planar) == 2 ||
      (colors != grey && colors != rgb && colors != ycbcr)) {
    return std::nullopt;
  }
  const auto size_of = [](std::int64_t across, std::int64_t down) {
    if (across == 0 || down == 0) fail("it is truncated or damaged (it states no size); copy it again");
    check_picture_size(across, down);
    return Size{static_cast<int>(across), static_cast<int>(down)};
  };
  const Size size = size_of(tags.number(width).value_or(0), tags.number(height).value_or(0));
  const bool is_tiled = tags.number(tile_width).has_value();
  const Size block =
      is_tiled ? size_of(tags.number(tile_width).value_or(0), tags.number(tile_height).value_or(0))
               : size_of(size.width, std::min<std::int64_t>(tags.number(rows_per_strip).value_or(size.height),
                                                            size.height));

  const Frame frame = allocate_frame(colors == grey ? PixelFormat::gray : PixelFormat::rgb, size);
  const std::string header = jpeg_header(tags.bytes(jpeg_tables), colors == ycbcr);
  // Blocks may share their bytes or reach far past the edge, so the work has a limit of its own.
  std::int64_t pixels_left = 2 * max_picture_pixels;
  constexpr std::int64_t least_block_cost = 4096;
  std::int64_t bytes_left = 2 * std::ssize(file) + (std::int64_t{1} << 28);
  std::size_t index = 0;
  for (int y = 0; y < size.height; y += block.height) {
    for (int x = 0; x < size.width; x += block.width, ++index) {
      const std::string_view data =
          slice(file, tags.number(is_tiled ? tile_offsets : strip_offsets, index).value_or(0),
                tags.number(is_tiled ? tile_sizes : strip_sizes, index).value_or(0));
      const std::optional<Frame> part = decode_jpeg(header + std::string(slice(data, 2)));
      if (!part || part->format == PixelFormat::rgba) return std::nullopt;
      pixels_left -= std::max(std::int64_t{part->size.width} * part->size.height, least_block_cost);
      bytes_left -= std::ssize(header) + std::ssize(data);
      if (pixels_left < 0 || bytes_left < 0)
        fail("its parts hold far more than the picture shows; save it again");
      paste(*part, x, y, {std::min(block.width, size.width - x), std::min(block.height, size.height - y)},
            frame);
    }
  }
  return frame;
}

}  // namespace inferry::media
