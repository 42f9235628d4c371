// What reading files and reading cameras share.
#pragma once

#include "media/ffmpeg.h"

namespace inferry::media {

/// The name of the demuxer for these bytes; empty if there is none. It throws for those whose job is to open
/// further files or hosts, since some of them ignore the limits that FFmpeg is given.
std::string choose_demuxer(AVIOContext& io, std::string_view head);

/// Reads ahead until the tracks are known. That decodes a little, but no frame that is over the limit.
void look_ahead(AVFormatContext& format);

}  // namespace inferry::media
