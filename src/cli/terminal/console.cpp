#include "cli/terminal/console.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <mutex>

#include "cli/terminal/error_stream.h"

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
  int printers = 0;  // Threads that are writing to standard output.

  void hide_bar() const {
    if (!bar.empty() && printers == 0) write_error_stream("\r\033[K");
  }
  void show_bar() const {
    if (printers == 0) write_error_stream(bar);
  }
};

// Never destroyed: runtimes log while the process exits.
Console& console = *new Console;

struct WithoutBar {
  WithoutBar() {
    const std::lock_guard lock(console.mutex);
    console.hide_bar();
    ++console.printers;
  }
  WithoutBar(const WithoutBar&) = delete;
  WithoutBar& operator=(const WithoutBar&) = delete;
  ~WithoutBar() {
    const std::lock_guard lock(console.mutex);
    --console.printers;
    console.show_bar();
  }
};

void print_message(const LogMessage& message) {
  const char* severity = message.level == LogLevel::error     ? "error: "
                         : message.level == LogLevel::warning ? "warning: "
                                                              : "";
  const std::string line =
      fmt::format("{}: {}{}\n", printable(message.origin), severity, printable(message.text));
  const std::lock_guard lock(console.mutex);
  console.hide_bar();
  write_error_stream(line);
  console.show_bar();
}

/// Were one of the three closed, the first file to be opened would get what is meant for it.
void hold_standard_descriptors() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // The wrong way round, so that using it is still an error.
    if (fcntl(descriptor, F_GETFD) < 0) open("/dev/null", descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

/// Takes back the bytes that a file has got of the text.
[[noreturn]] void fail_to_print(int cause, off_t written) {
  if (cause == EPIPE) throw LostReader();
  const off_t start = lseek(STDOUT_FILENO, 0, SEEK_CUR) - written;
  if (written > 0 && start >= 0 && ftruncate(STDOUT_FILENO, start) == 0)
    lseek(STDOUT_FILENO, start, SEEK_SET);
  std::string reason = std::generic_category().message(cause);
  reason[0] = static_cast<char>(std::tolower(reason[0]));
  const bool is_full = cause == ENOSPC || cause == EDQUOT || cause == EFBIG;
  throw Error(fmt::format("standard output: cannot write it: {}; {}", reason,
                          is_full ? "free some space or choose another disk" : "check where it leads"));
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
  const std::lock_guard lock(console.mutex);
  if (console.job != progress.job) {
    console.job = progress.job;
    console.job_start = Clock::now();
    console.done_at_start = progress.done;
  }
  const double seconds = std::chrono::duration<double>(Clock::now() - console.job_start).count();
  console.hide_bar();
  console.bar.clear();
  if (progress.finished || seconds < seconds_before_bar) return;

  winsize window{};
  const std::size_t columns =
      ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0 ? window.ws_col : 80;
  console.bar = bar_for(progress, (progress.done - console.done_at_start) / seconds).substr(0, columns - 1);
  console.show_bar();
}

}  // namespace

void let_printf_reach_stdout(bool wanted) { stdout = wanted ? real_stdout : stderr; }

void open_console() {
  hold_standard_descriptors();
  let_printf_reach_stdout(false);
  set_log_callback(print_message);
  std::atexit(drain_error_stream);
  if (isatty(STDERR_FILENO) != 0) set_progress_callback(show_progress);
}

void print(std::string_view text) {
  // The log must not wait for standard output, so only the bar is locked, and keeps away meanwhile.
  const WithoutBar without_bar;
  std::fflush(real_stdout);  // What a plugin has printed comes first.
  for (std::size_t written = 0; written < text.size();) {
    const ssize_t count = write(STDOUT_FILENO, text.data() + written, text.size() - written);
    if (count >= 0) {
      written += count;
    } else if (errno == EAGAIN) {
      pollfd room{STDOUT_FILENO, POLLOUT, 0};
      poll(&room, 1, -1);
    } else if (errno != EINTR) {
      fail_to_print(errno, static_cast<off_t>(written));
    }
  }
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
  std::string clean;
  for (const unsigned char c : text) {
    // Terminals obey U+0080 to U+009F too.
    if (c >= 0x80 && c <= 0x9F && clean.ends_with('\xC2')) {
      clean.back() = ' ';
    } else {
      clean += c < ' ' || c == 0x7F ? ' ' : static_cast<char>(c);
    }
  }
  return clean;
}

}  // namespace inferry::cli
