#pragma once

#include <optional>

#include "media/ffmpeg.h"

namespace inferry::media {

/// Makes a track's decoded pictures frames, with their orientation and the shape of their pixels.
/// It copies what it needs, so another thread may go on reading the container.
class Presenter {
 public:
  Presenter(const AVFormatContext& container, AVStream& track);
  Frame operator()(const AVFrame& decoded);

 private:
  Orientation orientation_of(const AVFrame& decoded) const;

  std::optional<Orientation> orientation_;
  AVRational aspect_;
  bool aspect_is_print_resolution_;
  Owned<SwsContext> scaler_;
};

}  // namespace inferry::media
