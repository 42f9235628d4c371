#include "runtime/timing/timer.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <mutex>
#include <thread>

#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "io/cgroup.h"
#include "io/plugins/module.h"
#include "runtime/cache.h"

namespace inferry::runtime {
namespace {

// A shorter run would end before its timing.
constexpr int least_executions = 8;
constexpr std::int64_t least_microseconds = 1'000'000;

std::atomic<int> waiting_threads;

/// Past a cgroup's limit, Kubernetes and systemd end the application too, so half of that stays free.
double spare_bytes() {
  double spare = std::numeric_limits<double>::infinity();
  std::ifstream memory("/proc/meminfo");
  std::string word;
  while (memory >> word && word != "MemAvailable:") continue;
  if (double kilobytes = 0; memory >> kilobytes) spare = 1024 * kilobytes;
  if (const auto left = cgroup_spare_bytes("/")) spare = std::min(spare, *left / 2);
  return spare;
}

/// The runtimes' libraries, and the weights as each of them packs them in two precisions.
double bytes_for(const Contest& contest) {
  return 250e6 + 12 * static_cast<double>(contest.graph.weight_bytes());
}

/// In a process group of its own, so that the terminal's signals are the application's alone.
pid_t spawn_timing(int socket) {
  std::string program = (module_folder() / "time-runtimes").string();
  posix_spawn_file_actions_t files{};
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, socket, STDIN_FILENO);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  posix_spawnattr_t attributes{};
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  const std::array<char*, 2> arguments{program.data(), nullptr};
  pid_t process = 0;
  const int error = posix_spawn(&process, program.c_str(), &files, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  close(socket);
  if (error != 0) fail_on_file(program, "start", error);
  return process;
}

/// What would happen again at every start. SIGKILL is the kernel's, for want of memory.
bool has_crashed(int status) {
  constexpr std::array signals{SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGKILL};
  return WIFSIGNALED(status) && std::ranges::count(signals, WTERMSIG(status)) > 0;
}

}  // namespace

struct Timer::Shared {
  /// The other process ends when it sees that.
  void hang_up() {
    const std::lock_guard lock(mutex);
    has_hung_up = true;
    if (socket >= 0) shutdown(socket, SHUT_RDWR);
  }

  const pid_t process = getpid();
  std::atomic<bool> has_news = false;
  std::mutex mutex;
  int socket = -1;
  bool has_hung_up = false;
  Times times;
  std::string problem;
};

bool awaits_timing() { return waiting_threads > 0; }

Timer::Mode Timer::wanted_mode() {
  const std::string word = environment("INFERRY_TIMING").value_or("background");
  if (word == "wait") return Mode::wait;
  if (word == "off") return Mode::off;
  if (word != "background") fail_usage("INFERRY_TIMING is \"{}\"; use background, wait or off", word);
  return Mode::background;
}

Timer::Timer(std::string model, const graph::Graph& graph, std::vector<std::string> runtimes)
    : model_(std::move(model)),
      runtimes_(std::move(runtimes)),
      key_(key_of_times(graph.digest(), runtimes_)),
      mode_(wanted_mode()),
      shared_(std::make_shared<Shared>()) {
  if (mode_ == Mode::off) return;
  shared_->times = read_times(cache::load(key_).value_or(""));
  if (shared_->times.empty()) {
    tries_left_ = 4;
  } else {
    log::debug("{}: as timed on this machine: {}", model_, describe_times(shared_->times));
  }
}

Timer::~Timer() {
  if (shared_->process == getpid()) shared_->hang_up();  // A forked child shares its parent's socket.
}

Times Timer::times() const {
  const std::lock_guard lock(shared_->mutex);
  return shared_->times;
}

void Timer::count(double seconds, const std::function<std::optional<Contest>()>& contest) {
  if (shared_->has_news) tell_news();
  if (tries_left_ <= 0) return;
  const bool has_run_long = (microseconds_ += static_cast<std::int64_t>(1e6 * seconds)) >= least_microseconds;
  const bool is_due = (++executions_ >= least_executions && has_run_long) || mode_ == Mode::wait;
  if (!is_due || is_starting_.exchange(true)) return;
  try {
    // What cannot be kept would be done again at every start.
    if (!cache::is_writable()) fail("the cache cannot be written");
    std::optional<Contest> made = contest();
    executions_ = 0;
    microseconds_ = 0;
    tries_left_ = made ? 0 : tries_left_ - 1;
    is_starting_ = made.has_value();
    if (made) start(std::move(*made));
  } catch (const std::exception& error) {
    tries_left_ = 0;
    log::debug("{}: the runtimes are not timed: {}", model_, error.what());
  }
}

void Timer::start(Contest contest) {
  contest.runtimes = runtimes_;
  contest.key = key_;
  contest.is_awaited = mode_ == Mode::wait;
  if (spare_bytes() < bytes_for(contest)) fail("that needs {:.0f} MB of memory", bytes_for(contest) / 1e6);
  log::write(contest.is_awaited ? LogLevel::info : LogLevel::debug, "inferry",
             fmt::format("timing {} on {}, once for this machine", model_, join(runtimes_)));

  // The thread logs nothing, since the application may be exiting.
  std::thread thread([shared = shared_, contest = std::move(contest)] {
    std::string problem;
    try {
      converse(*shared, contest);
    } catch (const std::exception& error) {
      problem = error.what();
    }
    const std::lock_guard lock(shared->mutex);
    if (shared->socket >= 0) close(std::exchange(shared->socket, -1));
    shared->problem = std::move(problem);
    shared->has_news = true;
  });
  if (mode_ != Mode::wait) return thread.detach();
  ++waiting_threads;
  thread.join();
  --waiting_threads;
  tell_news();
}

void Timer::converse(Shared& shared, const Contest& contest) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    fail_on_file("a socket", "open", errno);
  {
    const std::lock_guard lock(shared.mutex);
    shared.socket = ends[0];
    if (shared.has_hung_up) shutdown(ends[0], SHUT_RDWR);
  }
  const pid_t process = spawn_timing(ends[1]);
  std::string problem = "its process gave no answer";
  try {
    send_contest(contest, ends[0]);
  } catch (const std::exception& error) {  // It may have found the times in the cache, and said them.
    problem = error.what();
    shared.hang_up();
  }
  int status = 0;
  while (waitpid(process, &status, 0) < 0 && errno == EINTR) continue;

  std::string answer(1U << 16U, '\0');
  answer.resize(std::max<ssize_t>(recv(ends[0], answer.data(), answer.size(), MSG_DONTWAIT), 0));
  if (answer.empty() && has_crashed(status)) {
    Times none;
    for (const std::string& runtime : contest.runtimes)
      none.push_back(
          {.runtime = runtime, .problem = fmt::format("the timing ended by signal {}", WTERMSIG(status))});
    answer = write_times(none);
    cache::store(contest.key, answer);
  }
  Times times = read_times(answer);
  if (times.empty()) fail("{}", problem);
  const std::lock_guard lock(shared.mutex);
  shared.times = std::move(times);
}

void Timer::tell_news() {
  if (!shared_->has_news.exchange(false)) return;
  std::unique_lock lock(shared_->mutex);
  const std::string news = shared_->times.empty()
                               ? "the runtimes were not timed: " + shared_->problem
                               : "timed, for the next run: " + describe_times(shared_->times);
  lock.unlock();
  log::debug("{}: {}", model_, news);
}

}  // namespace inferry::runtime
