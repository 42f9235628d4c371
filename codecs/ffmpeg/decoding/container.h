// What reading files and reading cameras share.
#pragma once

#include "ffmpeg/ffmpeg.h"

namespace inferry::media::ffmpeg {

/// The name of the demuxer for these bytes; empty if there is none. It throws for those whose job is to open
/// further files or hosts, since some of them ignore the limits that FFmpeg is given.
std::string choose_demuxer(AVIOContext& io, std::string_view head);

/// Throws if the first video frame is over the limit. It decodes nothing, and uses up the packets that it
/// reads.
void check_first_frame_size(AVFormatContext& format);

/// Reads ahead until the tracks are known. That decodes a little, but no frame over the limit in a track that
/// the header has listed.
void look_ahead(AVFormatContext& format);

/// As the container states or implies it, or else 25.
double frame_rate_of(AVFormatContext& format, AVStream& track);

}  // namespace inferry::media::ffmpeg
