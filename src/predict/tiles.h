#pragma once

#include "predict/job.h"

namespace inferry::predict {

/// Beside the whole picture. A job with more is refused.
inline constexpr std::size_t most_tiles = 256;

/// A job of several regions, as one job for each. They share its pixels.
class Tiles {
 public:
  /// Throws `UsageError` if they are too many.
  explicit Tiles(Job& whole);

  Job& whole() const { return whole_; }
  std::span<Job> jobs() { return jobs_; }

  /// Once they are predicted: gives the job their result, or throws the first one's error.
  /// Returns whether objects were lost to the usual `max_detections`.
  bool merge(const Recipe& recipe);

 private:
  Job& whole_;
  std::vector<Job> jobs_;
};

}  // namespace inferry::predict
