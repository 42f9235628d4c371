#pragma once

#include <map>
#include <mutex>
#include <set>

#include "inferry/pipeline.h"
#include "io/files.h"
#include "pipeline/clock.h"

namespace inferry::pipeline {

/// Keeps a folder's recordings within a size and an age, by deleting the oldest. It counts and deletes only
/// what inferry wrote from live sources, in this run or another. Any thread may use it.
class Retention {
 public:
  struct Layout {
    bool has_subfolders = false;  ///< The recordings lie in those, and not in the folder itself.
    fs::path (*companion)(const fs::path&) = nullptr;  ///< Names a file that is deleted with a recording.
  };

  /// Null if the options set no limit. Sinks that write into one folder share one.
  static std::shared_ptr<Retention> of(const fs::path& folder, const PipelineOptions& options, Layout layout);
  static std::shared_ptr<Retention> of(const fs::path& folder, const PipelineOptions& options) {
    return of(folder, options, Layout());
  }

  /// 0 is no limit.
  Retention(fs::path folder, std::int64_t most_bytes, double most_seconds, Layout layout);

  /// A file has been written, or has grown. One that is still open is counted, and not deleted.
  void note(const fs::path& file, bool is_open = false);

  /// Call it often. It looks through a large folder a little at a time.
  void enforce();

  /// Whether a video is so large or long that the next should begin, for the limits to take it in parts.
  bool ends_segment(const fs::path& video, double seconds) const;

 private:
  struct Entry {
    fs::file_time_type modified{};
    std::int64_t bytes = 0;
  };

  std::string name_of(const fs::path& file) const;
  void count(const std::string& name, bool is_open);
  bool scan();
  void forget(const std::string& name);

  const fs::path folder_;
  const std::int64_t most_bytes_;
  const double most_seconds_;
  const Layout layout_;
  mutable std::mutex mutex_;
  std::map<std::string, Entry> entries_;  // By name, like the next two.
  std::set<std::pair<fs::file_time_type, std::string>> by_age_;
  std::set<std::string> open_;
  std::set<std::string> unseen_;  // By the scan under way.
  std::int64_t bytes_ = 0;
  fs::recursive_directory_iterator scanning_;
  Clock::time_point next_scan_;
  bool has_scanned_ = false;
  bool has_warned_ = false;
};

}  // namespace inferry::pipeline
