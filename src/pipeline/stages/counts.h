#pragma once

#include <mutex>

#include "inferry/pipeline.h"

namespace inferry::pipeline {

/// What one source's lines and zones have counted. Its analytics write, and any thread may read.
class Counts {
 public:
  void set(const std::string& line, LineCounts counts) {
    const std::lock_guard lock(mutex_);
    lines_[line] = counts;
  }
  void set(const std::string& zone, ZoneCounts counts) {
    const std::lock_guard lock(mutex_);
    zones_[zone] = counts;
  }
  void set_all(const SourceStats& stats) {
    const std::lock_guard lock(mutex_);
    lines_ = stats.lines;
    zones_ = stats.zones;
  }
  void copy_to(SourceStats& stats) const {
    const std::lock_guard lock(mutex_);
    stats.lines = lines_;
    stats.zones = zones_;
  }

 private:
  mutable std::mutex mutex_;
  std::map<std::string, LineCounts> lines_;
  std::map<std::string, ZoneCounts> zones_;
};

}  // namespace inferry::pipeline
