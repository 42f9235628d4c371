#pragma once

#include <optional>
#include <string_view>

namespace inferry::media {

enum class TiffTag { compression = 259, orientation = 274, sample_format = 339 };

/// The first value of a 16-bit tag of a TIFF file, or of the EXIF chunk of a PNG file.
std::optional<int> tiff_tag(std::string_view file, TiffTag tag);

}  // namespace inferry::media
