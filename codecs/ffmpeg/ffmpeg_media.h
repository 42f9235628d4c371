#pragma once

#include "media/module/media.h"

namespace inferry::media::ffmpeg {

/// Throws if the libraries that were loaded do not suit the module.
const Media& open_media();

}  // namespace inferry::media::ffmpeg
