#pragma once

#include <memory>

#include "core/files.h"
#include "inferry/frame.h"

namespace inferry::media {

/// Writes MP4 in fragments of about a second, so that a file whose writer was killed still plays.
class VideoWriter {
 public:
  /// The sides of `size` must be even.
  VideoWriter(const fs::path& path, Size size);
  ~VideoWriter();

  /// Takes RGB of the writer's size, and shows it at its `time`.
  void write(const Frame& rgb);
  void finish();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace inferry::media
