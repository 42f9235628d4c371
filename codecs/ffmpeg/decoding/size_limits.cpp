#include "ffmpeg/decoding/size_limits.h"

#include "core/data/frame.h"
#include "core/error.h"
#include "core/text.h"
#include "ffmpeg/ffmpeg.h"

namespace inferry::media::ffmpeg {

void check_video_size(std::int64_t width, std::int64_t height) {
  if (width > max_picture_side || height > max_picture_side || width * height > max_video_pixels) {
    fail("its frames are {}x{}, over the limit of {} megapixels and {} a side; scale it down", width, height,
         max_video_pixels / 1'000'000, max_picture_side);
  }
}

void check_refused_size(void (*check_size)(std::int64_t width, std::int64_t height)) {
  constexpr std::string_view start = "Picture size ";
  if (!logged_error_holds(start)) return;
  const std::string line = take_logged_error();
  const std::string_view rest = std::string_view(line).substr(line.find(start) + start.size());
  const std::string_view size = rest.substr(0, rest.find(' '));
  const std::int64_t width = parse_number<std::int64_t>(size.substr(0, size.find('x'))).value_or(0);
  const std::int64_t height = parse_number<std::int64_t>(size.substr(size.find('x') + 1)).value_or(0);
  if (width <= 0 || height <= 0) return;
  check_size(width, height);
  fail("the picture is {}, over the limit of FFmpeg's decoder; scale it down, or save it as JPEG", size);
}

}  // namespace inferry::media::ffmpeg
