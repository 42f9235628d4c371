#pragma once

#include "media/module/media.h"

namespace inferry::media::ffmpeg {

std::unique_ptr<VideoWriter> open_mp4(const fs::path& path, Size size, std::string_view mark);

}  // namespace inferry::media::ffmpeg
