// How a contest reaches the process that holds it, and how that process keeps out of everybody's way.
#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <poll.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <fstream>
#include <thread>

#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "runtime/cache.h"
#include "runtime/timing/contest.h"

namespace inferry::runtime {
namespace {

void send_all(int socket, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) fail("the other process has ended");
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
  }
}

std::string receive(const File& socket, std::size_t size) {
  std::string bytes = socket.read(size);
  if (bytes.size() != size) fail("the other process has ended");
  return bytes;
}

nlohmann::json receive_head(const File& socket) {
  std::uint64_t size = 0;
  std::memcpy(&size, receive(socket, sizeof size).data(), sizeof size);
  return nlohmann::json::from_cbor(receive(socket, size));
}

Contest receive_rest(const File& socket, const nlohmann::json& head) {
  std::vector<Tensor> inputs;
  for (const nlohmann::json& input : head.at("inputs")) {
    const Tensor& tensor = inputs.emplace_back(
        Tensor::allocate({.type = input.at("type"), .shape = input.at("shape").get<Shape>()}));
    receive(socket, tensor.byte_size()).copy(static_cast<char*>(tensor.data), tensor.byte_size());
  }
  return {graph::Graph(socket.read(SIZE_MAX), {}), std::move(inputs), head.at("data_inputs"),
          head.at("runtimes")};
}

/// It must not outlive whoever asked, nor keep open that program's pipes and sockets.
void depend_on_parent() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::vector<int> inherited;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator("/proc/self/fd", ignored))
    inherited.push_back(parse_number<int>(entry.path().filename().string()).value_or(0));
  for (const int descriptor : inherited) {
    if (descriptor > STDERR_FILENO) close(descriptor);
  }
  std::thread([] {
    pollfd hang_up{STDIN_FILENO, 0, 0};
    while (poll(&hang_up, 1, -1) < 0 && errno == EINTR) continue;
    _exit(1);
  }).detach();
}

/// Where cores differ, as on most Arm boards, a move between them would decide the contest.
void keep_to_fastest_cores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  cpu_set_t fastest{};
  for (int core = 0, best = 0; core < CPU_SETSIZE; ++core) {
    if (!CPU_ISSET(core, &allowed)) continue;
    int capacity = 0;
    std::ifstream(fmt::format("/sys/devices/system/cpu/cpu{}/cpu_capacity", core)) >> capacity;
    if (capacity > best) CPU_ZERO(&fastest);
    best = std::max(best, capacity);
    if (capacity == best) CPU_SET(core, &fastest);
  }
  sched_setaffinity(0, sizeof fastest, &fastest);
}

/// It also waits for any other timing with this cache, as of a cascade's models or a cluster's workers.
void give_way() {
  setpriority(PRIO_PROCESS, 0, 19);
  const sched_param none{};
  sched_setscheduler(0, SCHED_IDLE, &none);
  flock(open(cache_folder().c_str(), O_RDONLY | O_CLOEXEC), LOCK_EX);
}

void answer_parent() {
  depend_on_parent();
  std::ofstream("/proc/self/oom_score_adj") << 1000;  // If memory runs out, this process is the one to end.
  const rlimit no_core_file{};
  setrlimit(RLIMIT_CORE, &no_core_file);
  keep_to_fastest_cores();

  const File socket(STDIN_FILENO, "the socket");
  const nlohmann::json head = receive_head(socket);
  if (!head.at("is_awaited").get<bool>()) give_way();
  std::string times = cache::load(head.at("key")).value_or("");
  if (read_times(times).empty()) {
    times = write_times(hold_contest(receive_rest(socket, head)));
    cache::store(head.at("key"), times);
  }
  send_all(STDIN_FILENO, times);
}

}  // namespace

void send_contest(const Contest& contest, int socket) {
  nlohmann::json inputs = nlohmann::json::array();
  for (const Tensor& input : contest.inputs) inputs.push_back({{"type", input.type}, {"shape", input.shape}});
  std::string head;
  nlohmann::json::to_cbor({{"key", contest.key},
                           {"is_awaited", contest.is_awaited},
                           {"runtimes", contest.runtimes},
                           {"data_inputs", contest.data_inputs},
                           {"inputs", inputs}},
                          head);
  const std::uint64_t size = head.size();
  send_all(socket, {reinterpret_cast<const char*>(&size), sizeof size});
  send_all(socket, head);
  for (const Tensor& input : contest.inputs)
    send_all(socket, {static_cast<const char*>(input.data), input.byte_size()});
  contest.graph.write([&](std::string_view piece) { send_all(socket, piece); });
  shutdown(socket, SHUT_WR);
}

}  // namespace inferry::runtime

namespace inferry {

int detail::time_runtimes() {
  try {
    runtime::answer_parent();
    return 0;
  } catch (const std::exception& error) {
    log::error("this program is started by inferry, to time its runtimes: {}", error.what());
    return 1;
  }
}

}  // namespace inferry
