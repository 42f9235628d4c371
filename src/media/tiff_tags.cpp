#include "media/tiff_tags.h"

#include <cstdint>

namespace inferry::media {
namespace {

/// 0 beyond the end.
std::uint32_t number_at(std::string_view bytes, std::size_t at, std::size_t size, bool big_endian) {
  std::uint32_t value = 0;
  for (std::size_t i = 0; i < size && at + size <= bytes.size(); ++i) {
    value = value << 8U | static_cast<unsigned char>(bytes[at + (big_endian ? i : size - 1 - i)]);
  }
  return value;
}

std::string_view exif_of_png(std::string_view png) {
  for (std::size_t at = 8; at + 8 <= png.size(); at += std::size_t{12} + number_at(png, at, 4, true)) {
    if (png.substr(at + 4, 4) == "eXIf") return png.substr(at + 8, number_at(png, at, 4, true));
  }
  return {};
}

}  // namespace

std::optional<int> tiff_tag(std::string_view file, TiffTag tag) {
  const std::string_view tiff = file.starts_with("\x89PNG") ? exif_of_png(file) : file;
  if (!tiff.starts_with("II") && !tiff.starts_with("MM")) return std::nullopt;
  const auto number = [&](std::size_t at, std::size_t size) {
    return number_at(tiff, at, size, tiff[0] == 'M');
  };
  const std::size_t directory = number(4, 4);
  for (std::size_t i = 0; i < number(directory, 2); ++i) {
    const std::size_t entry = directory + 2 + 12 * i;
    if (number(entry, 2) != static_cast<std::uint32_t>(tag)) continue;
    return number(number(entry + 4, 4) > 2 ? number(entry + 8, 4) : entry + 8,
                  2);  // Over two values lie elsewhere.
  }
  return std::nullopt;
}

}  // namespace inferry::media
