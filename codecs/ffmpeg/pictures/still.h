// Pictures whose file is one packet, as `Media` has them.
#pragma once

#include <string>

#include "inferry/frame.h"
#include "media/pictures/picture_format.h"

namespace inferry::media::ffmpeg {

Frame decode_still(std::string& file, std::optional<PictureFormat> format, std::string_view name);
std::string encode_png(const Frame& rgb);

}  // namespace inferry::media::ffmpeg
