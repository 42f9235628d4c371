#include "cli/terminal/signals.h"

#include <poll.h>
#include <sys/time.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>

#include "cli/terminal/error_stream.h"

namespace inferry::cli {
namespace {

constexpr int signal_base = 128;
constexpr std::array stop_signals{SIGINT, SIGTERM, SIGQUIT, SIGHUP, SIGPIPE};

std::atomic<Pipeline*> running;
std::atomic<int> received;

std::atomic<int> final_status = -1;

std::atomic<bool> was_answering;

bool is_answering() {
  const Pipeline* pipeline = running;
  return pipeline != nullptr && pipeline->open_requests() > 0;
}

void set_alarm() {
  was_answering = is_answering();
  const itimerval limit{.it_interval = {}, .it_value = {.tv_sec = 1, .tv_usec = 850'000}};
  setitimer(ITIMER_REAL, &limit, nullptr);
}

void give_up(int /*alarm*/) {
  if (final_status >= 0) _exit(final_status);
  if (!was_answering && !is_answering()) _exit(signal_base + received);
  set_alarm();
}

bool has_stdout_lost_its_reader() {
  const int saved = errno;
  pollfd output{STDOUT_FILENO, POLLOUT, 0};
  const bool lost = poll(&output, 1, 0) == 1 && (output.revents & (POLLERR | POLLHUP)) != 0;
  errno = saved;
  return lost;
}

void on_signal(int number) {
  if (number == SIGPIPE && !has_stdout_lost_its_reader()) return;        // Whoever wrote gets an error.
  if (received != 0 && (number == SIGPIPE || number == SIGHUP)) return;  // Nobody is asking for haste.
  if (received.exchange(number) != 0) _exit(signal_base + number);
  if (Pipeline* pipeline = running) pipeline->stop();
  set_alarm();
}

void handle(int number, void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(number, &action, nullptr);
}

}  // namespace

void survive_failed_writes() {
  // Unlike SIG_IGN, a handler is not passed on to the programs that this one starts.
  for (const int number : {SIGPIPE, SIGXFSZ}) handle(number, [](int) {});
}

StopOnSignal::StopOnSignal(Pipeline& pipeline) {
  running = &pipeline;
  handle(SIGALRM, give_up);

  for (const int number : stop_signals) handle(number, on_signal);
}

StopOnSignal::~StopOnSignal() { running = nullptr; }

int StopOnSignal::status() { return received == 0 ? 0 : signal_base + received; }

bool StopOnSignal::lost_reader() { return received == SIGPIPE; }

void exit_now(int status) {
  // A stream that nobody reads, or that a hung thread has locked, must not keep the process.
  final_status = status;
  handle(SIGALRM, give_up);
  if (received == 0) alarm(2);
  std::fflush(nullptr);
  drain_error_stream();
  _exit(status);
}

}  // namespace inferry::cli
