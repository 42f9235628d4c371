#include "api/file_watcher.h"

#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <utility>

#include "io/file_identity.h"

namespace inferry {

FileWatcher::FileWatcher(fs::path file)
    : file_(std::move(file)), events_(inotify_init1(IN_NONBLOCK | IN_CLOEXEC)), seen_(version()) {
  watch_folder();
}

FileWatcher::~FileWatcher() {
  if (events_ >= 0) close(events_);
}

FileWatcher::Version FileWatcher::version() const {
  struct stat status {};
  if (stat(file_.c_str(), &status) != 0) return {};
  return {status.st_dev, status.st_ino, status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
}

void FileWatcher::watch_folder() {
  const fs::path target = behind_links(file_);
  const int watch =
      inotify_add_watch(events_, target.parent_path().c_str(), IN_MODIFY | IN_CLOSE_WRITE | IN_MOVED_TO);
  if (const int earlier = std::exchange(watch_, watch); earlier >= 0 && earlier != watch)
    inotify_rm_watch(events_, earlier);
  watched_name_ = target.filename();
}

/// Returns whether the file was written.
bool FileWatcher::read_events() {
  bool was_written = false;
  std::array<char, 4096> buffer{};
  for (ssize_t size = 0; (size = read(events_, buffer.data(), buffer.size())) > 0;) {
    for (const char* next = buffer.data(); next < buffer.data() + size;) {
      inotify_event event{};
      std::memcpy(&event, next, sizeof(event));
      const char* name = next + sizeof(event);
      next = name + event.len;
      if (event.wd != watch_ || event.len == 0 || watched_name_.native() != name) continue;
      is_open_for_writing_ = (event.mask & IN_MODIFY) != 0;
      was_written |= is_open_for_writing_;
    }
  }
  return was_written;
}

bool FileWatcher::is_at_rest() {
  const bool was_written = read_events();
  const Version now = version();
  if (std::exchange(seen_, now) == now && !was_written) return true;
  changed_ = pipeline::Clock::now();
  watch_folder();
  return false;
}

bool FileWatcher::has_news() {
  constexpr double usual_quiet = 0.4;
  constexpr double longest_pause = 10;  // A writer may keep the file open for good.
  if (!is_at_rest() || !changed_) return false;
  if (pipeline::seconds_since(*changed_) < (is_open_for_writing_ ? longest_pause : usual_quiet)) return false;
  changed_.reset();
  is_open_for_writing_ = false;
  return true;
}

}  // namespace inferry
