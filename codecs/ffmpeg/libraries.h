// The shared libraries that the module has been bound to.
#pragma once

#include "io/files.h"

namespace inferry::media::ffmpeg {

/// Throws unless their structures are laid out as the module expects.
void check_libraries();

fs::path path_of_avformat();

/// It brings some eighty libraries along, so it is not linked. Throws if it does not load.
void load_device_library();

}  // namespace inferry::media::ffmpeg
