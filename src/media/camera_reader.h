#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>

#include "inferry/frame.h"
#include "media/camera.h"
#include "media/decoding.h"

namespace inferry::media {

/// The pictures of one connection to a camera. A thread of its own takes packets as they come, so that a
/// decoder that is too slow skips to a key frame, and does not fall ever further behind.
class CameraReader {
 public:
  struct Picture {
    Frame frame{};
    std::chrono::steady_clock::time_point arrived{};
    std::optional<double> stamp{};  ///< The camera's own time for it, in seconds from any origin.
    std::int64_t skipped = 0;       ///< Pictures before it that there was no time for.
  };

  /// It gives up after `timeout` seconds of silence, or once `stop` is set.
  /// Its thread calls `on_arrival` for each picture, before that is decoded or skipped.
  CameraReader(const Camera& camera, const Decoding& decoding, double timeout, const std::atomic<bool>* stop,
               std::function<void()> on_arrival);
  ~CameraReader();

  /// Whether it is a file on a web server, which has an end.
  bool is_recording() const;

  /// Empty at the end of a recording. Throws when the connection is lost.
  std::optional<Picture> next();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace inferry::media
