#pragma once

#include <fmt/format.h>

#include "inferry/log.h"

namespace inferry::log {

bool enabled(LogLevel level);
void write(LogLevel level, std::string_view origin, std::string_view text);
void progress(const Progress& progress);

/// Silences this thread while it lives, for work that would only repeat what has been said.
class Mute {
 public:
  explicit Mute(bool wanted);
  Mute(const Mute&) = delete;
  Mute& operator=(const Mute&) = delete;
  ~Mute();

 private:
  bool before_;
};

template <LogLevel Level>
struct Writer {
  template <class... Args>
  void operator()(fmt::format_string<Args...> format, Args&&... args) const {
    if (enabled(Level)) write(Level, "inferry", fmt::format(format, std::forward<Args>(args)...));
  }
};

inline constexpr Writer<LogLevel::debug> debug;
inline constexpr Writer<LogLevel::info> info;
inline constexpr Writer<LogLevel::warning> warning;
inline constexpr Writer<LogLevel::error> error;

}  // namespace inferry::log
