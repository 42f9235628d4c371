// Says where a decoded picture may not be what its maker meant.
#pragma once

#include <string_view>

#include "ffmpeg/ffmpeg.h"

namespace inferry::media::ffmpeg {

/// 16-bit samples that use fewer bits, and so give a dark picture.
void announce_depth(std::string_view source, const AVFrame& decoded);

/// Video in HD that states no colour matrix, or in HDR.
void announce_colours(std::string_view source, const AVFrame& decoded);

}  // namespace inferry::media::ffmpeg
