#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "inferry/export.h"

namespace inferry {

/// `info` announces what inferry assumed; `warning` includes every fallback.
enum class LogLevel { debug, info, warning, error, off };

struct LogMessage {
  LogLevel level = LogLevel::info;
  std::string_view origin;  ///< "inferry", "ffmpeg", or the name of a runtime or plugin.
  std::string_view text;
};

/// How far a long job, such as a download or a run, has come.
struct Progress {
  std::string_view job{};
  std::string_view unit{};  ///< "bytes" or "frames".
  double done = 0;
  double total = 0;  ///< 0 when unknown.
  bool finished = false;
};

/// Drops messages below `level`. The default is `info`.
INFERRY_API void set_log_level(LogLevel level);

/// Replaces the default, which prints to stderr; an empty callback restores it.
/// The callbacks here are called from any thread, but one at a time.
INFERRY_API void set_log_callback(std::function<void(const LogMessage&)> callback);
INFERRY_API void set_progress_callback(std::function<void(const Progress&)> callback);

/// The text without the "user:password@" of any URL in it. The log's messages have been through this.
INFERRY_API std::string without_logins(std::string_view text);

}  // namespace inferry
