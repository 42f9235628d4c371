#pragma once

#include <optional>
#include <string_view>

#include "inferry/frame.h"

namespace inferry::media {

/// As stored. Empty unless it is a grey or colour TIFF with JPEG compression, which FFmpeg would give blank.
std::optional<Frame> decode_jpeg_tiff(std::string_view file);

}  // namespace inferry::media
