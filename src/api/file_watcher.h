#pragma once

#include <tuple>

#include "io/files.h"
#include "pipeline/clock.h"

namespace inferry {

/// Tells when a file has changed and its writer is done. It goes by the name, since editors and Kubernetes
/// put a new file or link in the place of the old.
class FileWatcher {
 public:
  explicit FileWatcher(fs::path file);
  FileWatcher(const FileWatcher&) = delete;
  FileWatcher& operator=(const FileWatcher&) = delete;
  ~FileWatcher();

  /// Call it several times a second. It is true once for each change that has come to rest.
  bool has_news();

  /// Whether the file is still as it was then. If not, `has_news` will tell again.
  bool is_at_rest();

 private:
  using Version = std::tuple<std::uint64_t, std::uint64_t, std::int64_t, std::int64_t, std::int64_t>;

  Version version() const;
  void watch_folder();
  bool read_events();

  const fs::path file_;
  const int events_;  // Only they show that a writer has paused; without them, it waits for quiet alone.
  int watch_ = -1;
  fs::path watched_name_;
  Version seen_;
  std::optional<pipeline::Clock::time_point> changed_;
  bool is_open_for_writing_ = false;
};

}  // namespace inferry
