#include "signals.h"

#include <sys/time.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>

namespace inferry::cli {
namespace {

constexpr int signal_base = 128;
constexpr std::array stop_signals{SIGINT, SIGTERM, SIGQUIT, SIGHUP, SIGPIPE};

std::atomic<Pipeline*> running;
std::atomic<int> received;

void give_up(int /*alarm*/) { _exit(signal_base + received); }

void on_signal(int number) {
  if (received != 0 && (number == SIGPIPE || number == SIGHUP)) return;  // Nobody is asking for haste.
  if (received.exchange(number) != 0) _exit(signal_base + number);
  if (Pipeline* pipeline = running) pipeline->stop();
  const itimerval limit{.it_interval = {}, .it_value = {.tv_sec = 1, .tv_usec = 850'000}};
  setitimer(ITIMER_REAL, &limit, nullptr);
}

void handle(int number, void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(number, &action, nullptr);
}

}  // namespace

StopOnSignal::StopOnSignal(Pipeline& pipeline) {
  running = &pipeline;
  handle(SIGALRM, give_up);
  handle(SIGXFSZ, SIG_IGN);  // A limit on file size is then an error, like a full disk.
  for (const int number : stop_signals) handle(number, on_signal);
}

StopOnSignal::~StopOnSignal() { running = nullptr; }

int StopOnSignal::status() { return received == 0 ? 0 : signal_base + received; }

bool StopOnSignal::lost_reader() { return received == SIGPIPE; }

void exit_now(int status) {
  std::fflush(stdout);
  _exit(status);
}

}  // namespace inferry::cli
