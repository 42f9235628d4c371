#include "media/video_size.h"

#include <algorithm>
#include <cmath>

#include "media/module/media.h"

namespace inferry::media {

Size video_size_for(Size picture) {
  const double longest_side = codecs().longest_side();
  const double scale =
      std::min({1.0, longest_side / std::max(picture.width, picture.height),
                std::sqrt(static_cast<double>(max_video_pixels) / picture.width / picture.height)});
  const auto even = [&](int side) {
    return std::max(static_cast<int>(side * scale + (scale < 1 ? 0.01 : 1)) / 2 * 2, 2);
  };
  return {even(picture.width), even(picture.height)};
}

}  // namespace inferry::media
