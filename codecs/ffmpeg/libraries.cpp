#include "ffmpeg/libraries.h"

#include <dlfcn.h>

#include "core/error.h"
#include "ffmpeg/ffmpeg.h"

namespace inferry::media::ffmpeg {

// Within a major, FFmpeg only appends to its structures. So a library that is older than the headers will do,
// unless the module uses what was appended. After 4.2, each such member that it uses came with a function
// that it calls too, for want of which the module does not load. Keep it so, or raise the least version here.
void check_libraries() {
  const auto check_major = [](const char* name, unsigned found, unsigned wanted) {
    // A program that holds an FFmpeg without symbol versions puts that before the one that was asked for.
    if (AV_VERSION_MAJOR(found) != wanted)
      fail("the process already holds {} {}, in place of {}", name, AV_VERSION_MAJOR(found), wanted);
  };
  check_major("libavcodec", avcodec_version(), LIBAVCODEC_VERSION_MAJOR);
  check_major("libavformat", avformat_version(), LIBAVFORMAT_VERSION_MAJOR);
  check_major("libavutil", avutil_version(), LIBAVUTIL_VERSION_MAJOR);
  check_major("libswresample", swresample_version(), LIBSWRESAMPLE_VERSION_MAJOR);
  check_major("libswscale", swscale_version(), LIBSWSCALE_VERSION_MAJOR);
  if (avcodec_version() < AV_VERSION_INT(58, 54, 100))
    fail("it is {}, and 4.2 is the least", av_version_info());
}

fs::path path_of_avformat() {
  Dl_info library{};
  return dladdr(avformat_get_class(), &library) != 0 ? library.dli_fname : "";
}

void load_device_library() {
  // FFmpeg has always given the two libraries the same major version.
  const std::string name =
      fmt::format("libavdevice{}.so.{}", is_bundled ? "-inferry" : "", LIBAVFORMAT_VERSION_MAJOR);
  static const bool is_loaded = [&] {
    // Another build's would register its devices with the wrong library.
    const fs::path beside = path_of_avformat().replace_filename(name);
    void* library = dlopen(is_file(beside) ? beside.c_str() : name.c_str(), RTLD_LAZY);
    void* entry = library != nullptr ? dlsym(library, "avdevice_register_all") : nullptr;
    if (entry != nullptr) reinterpret_cast<void (*)()>(entry)();
    return entry != nullptr;
  }();
  if (!is_loaded) {
    fail("V4L2 cameras need FFmpeg's {}; install it{}, and start again", name,
         INFERRY_FFMPEG_HAS_BUNDLED && !is_bundled ? " or set INFERRY_FFMPEG=bundled" : "");
  }
}

}  // namespace inferry::media::ffmpeg
