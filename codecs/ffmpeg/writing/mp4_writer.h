#pragma once

#include "media/module/media.h"

namespace inferry::media::ffmpeg {

/// It writes fragments of about a second, so that a file whose writer was killed still plays.
std::unique_ptr<VideoWriter> open_mp4(const fs::path& path, Size size, std::string_view mark);

}  // namespace inferry::media::ffmpeg
