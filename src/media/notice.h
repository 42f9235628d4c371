#pragma once

#include <atomic>
#include <string_view>

#include "core/log.h"

namespace inferry::media {

/// Says where a reading may not be what a file's maker meant. It is logged once in a process, of the first
/// source that raises it, since a folder's other files and a camera's next connection are alike.
class Notice {
 public:
  explicit constexpr Notice(LogLevel level) : level_(level) {}

  bool is_due() const { return !is_logged_ && log::enabled(level_); }
  void announce(std::string_view source, std::string_view text) {
    if (is_due() && !is_logged_.exchange(true))
      log::write(level_, "inferry", fmt::format("{}: {} (said only of the first such source)", source, text));
  }

 private:
  LogLevel level_;
  std::atomic<bool> is_logged_ = false;
};

}  // namespace inferry::media
