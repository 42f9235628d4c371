#include "core/log.h"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <mutex>

#include "core/text.h"

namespace inferry {
namespace {

struct Logger {
  std::atomic<LogLevel> level = LogLevel::info;
  std::recursive_mutex mutex;  // A callback may call inferry, which may log.
  std::function<void(const LogMessage&)> on_message;
  std::function<void(const Progress&)> on_progress;
};

// Never destroyed: runtimes log from their own threads and static destructors.
Logger& logger() {
  static auto* const instance = new Logger;
  return *instance;
}

thread_local bool muted = false;

void print(const LogMessage& message) {
  const char* severity = message.level == LogLevel::error     ? "error: "
                         : message.level == LogLevel::warning ? "warning: "
                                                              : "";
  std::fputs(fmt::format("{}: {}{}\n", message.origin, severity, message.text).c_str(), stderr);
}

}  // namespace

std::string without_logins(std::string_view text) {
  std::string clean(text);
  for (std::size_t mark = 0; (mark = clean.find("://", mark)) != std::string::npos;) {
    const std::size_t start = mark += 3;
    // A password may hold even spaces, so it reaches to the last @ before the next URL or clause.
    const std::size_t limit = std::min(clean.find("://", start), clean.find(": ", start));
    const std::string_view rest = std::string_view(clean).substr(start, limit - start);
    const std::size_t end = rest.rfind('@');
    if (end != std::string::npos && rest.find(':') < std::min(end, rest.find_first_of("/ ")))
      clean.erase(start, end + 1);
  }
  return clean;
}

void set_log_level(LogLevel level) { logger().level = level; }

void set_log_callback(std::function<void(const LogMessage&)> callback) {
  const std::lock_guard lock(logger().mutex);
  logger().on_message = std::move(callback);
}

void set_progress_callback(std::function<void(const Progress&)> callback) {
  const std::lock_guard lock(logger().mutex);
  logger().on_progress = std::move(callback);
}

log::Mute::Mute(bool wanted) : before_(muted) { muted |= wanted; }
log::Mute::~Mute() { muted = before_; }

bool log::enabled(LogLevel level) {
  return level >= logger().level.load(std::memory_order_relaxed) && !muted;
}

void log::write(LogLevel level, std::string_view origin, std::string_view text) {
  if (!enabled(level)) return;
  const std::string line = without_logins(one_line(text));
  if (line.empty()) return;
  const LogMessage message{level, origin, line};
  const std::lock_guard lock(logger().mutex);
  try {
    logger().on_message ? logger().on_message(message) : print(message);
  } catch (...) {
    print(message);  // The caller may be a C library, which an exception must not cross.
  }
}

void log::progress(const Progress& progress) {
  const std::lock_guard lock(logger().mutex);
  if (logger().on_progress) logger().on_progress(progress);
}

}  // namespace inferry
