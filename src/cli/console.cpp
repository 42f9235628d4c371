#include "console.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <mutex>

#include "inferry/error.h"

namespace inferry::cli {
namespace {

using Clock = std::chrono::steady_clock;

/// Short jobs end before a bar would be of any use.
constexpr double seconds_before_bar = 0.7;

std::FILE* const real_stdout = stdout;

struct Console {
  std::mutex mutex;
  std::string bar;  // What stands on the last line.
  std::string job;
  Clock::time_point job_start;
  double done_at_start = 0;

  void hide_bar() const {
    if (!bar.empty()) std::fputs("\r\033[K", stderr);
  }
  void show_bar() const { std::fputs(bar.c_str(), stderr); }
};

// Never destroyed: runtimes log while the process exits.
Console& console() {
  static auto* const instance = new Console;
  return *instance;
}

void print_message(const LogMessage& message) {
  const char* severity = message.level == LogLevel::error     ? "error: "
                         : message.level == LogLevel::warning ? "warning: "
                                                              : "";
  const std::string line =
      fmt::format("{}: {}{}\n", printable(message.origin), severity, printable(message.text));
  const std::lock_guard lock(console().mutex);
  console().hide_bar();
  std::fputs(line.c_str(), stderr);
  console().show_bar();
}

std::string bar_for(const Progress& progress, double rate) {
  const bool in_bytes = progress.unit == "bytes";
  const double unit = in_bytes ? 1e6 : 1;
  const std::string_view noun = in_bytes ? "MB" : progress.unit;
  const std::string speed = fmt::format("{:.1f} {}/s", rate / unit, noun);
  if (progress.total <= 0 || rate <= 0)
    return fmt::format("{:.0f} {}  {}", progress.done / unit, noun, speed);

  constexpr int width = 24;
  const auto filled = static_cast<std::size_t>(std::min(progress.done / progress.total, 1.0) * width);
  const auto left = static_cast<std::int64_t>(std::max(progress.total - progress.done, 0.0) / rate);
  return fmt::format("[{:<{}}] {:.0f}/{:.0f}  {}  {}:{:02} left{}", std::string(filled, '='), width,
                     progress.done / unit, progress.total / unit, speed, left / 60, left % 60,
                     in_bytes ? "  " + printable(progress.job) : "");
}

void show_progress(const Progress& progress) {
  Console& shared = console();
  const std::lock_guard lock(shared.mutex);
  if (shared.job != progress.job) {
    shared.job = progress.job;
    shared.job_start = Clock::now();
    shared.done_at_start = progress.done;
  }
  const double seconds = std::chrono::duration<double>(Clock::now() - shared.job_start).count();
  shared.hide_bar();
  shared.bar.clear();
  if (progress.finished || seconds < seconds_before_bar) return;

  winsize window{};
  const std::size_t columns =
      ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0 ? window.ws_col : 80;
  shared.bar = bar_for(progress, (progress.done - shared.done_at_start) / seconds).substr(0, columns - 1);
  shared.show_bar();
}

}  // namespace

void let_printf_reach_stdout(bool wanted) { stdout = wanted ? real_stdout : stderr; }

void open_console() {
  let_printf_reach_stdout(false);
  set_log_callback(print_message);
  if (isatty(STDERR_FILENO) != 0) set_progress_callback(show_progress);
}

void print(std::string_view text) {
  const std::lock_guard lock(console().mutex);
  console().hide_bar();
  if (std::fwrite(text.data(), 1, text.size(), real_stdout) != text.size() || std::fflush(real_stdout) != 0) {
    throw Error("standard output: cannot write it: " + std::generic_category().message(errno));
  }
  console().show_bar();
}

void print_note(std::string_view message) { print_message({LogLevel::info, "inferry", message}); }

void print_error(std::string_view message) noexcept {
  try {
    show_progress({.finished = true});
    print_message({LogLevel::error, "inferry", without_logins(message)});
  } catch (const std::exception&) {
    std::fputs("inferry: error: out of memory\n", stderr);
  }
}

std::string printable(std::string_view text) {
  std::string clean(text);
  std::ranges::replace_if(
      clean, [](unsigned char c) { return c < ' ' || c == 0x7F; }, ' ');
  return clean;
}

}  // namespace inferry::cli
