// What an item costs in a pipeline, beside the bare runtime, for a model that does nothing: overhead MODEL
#include <fmt/format.h>
#include <inferry/inferry.h>

#include <algorithm>
#include <chrono>
#include <ctime>
#include <thread>

namespace {

constexpr int items = 128'000;
constexpr int rounds = 7;

struct Cost {
  std::vector<double> wall;
  std::vector<double> cpu;

  template <class Body>
  void measure(Body&& body) {
    const auto start = std::chrono::steady_clock::now();
    const std::clock_t cpu_start = std::clock();
    std::forward<Body>(body)();
    cpu.push_back(1e6 * static_cast<double>(std::clock() - cpu_start) / CLOCKS_PER_SEC / items);
    wall.push_back(
        std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / items);
  }
};

std::string summary(std::vector<double> values) {
  std::ranges::sort(values);
  return fmt::format("{:5.2f} ({:.2f} to {:.2f})", values[values.size() / 2], values.front(), values.back());
}

void run_pipeline(const inferry::Model& model, const inferry::Tensor& input, int sources, Cost& cost) {
  inferry::Pipeline pipeline(model);
  int results = 0;
  pipeline.add_sink([&](const inferry::Result&) { ++results; });
  std::vector<inferry::Feed> feeds;
  feeds.reserve(sources);
  for (int i = 0; i < sources; ++i) feeds.push_back(pipeline.add_feed(std::to_string(i)));
  pipeline.start();
  cost.measure([&] {
    std::vector<std::jthread> readers;
    readers.reserve(sources);
    for (inferry::Feed& feed : feeds) {
      readers.emplace_back([&] {
        for (int i = 0; i < items / sources; ++i) feed.push({.tensors = {input}});
        feed.close();
      });
    }
    pipeline.wait();
  });
  if (results != items) throw inferry::Error("results were lost");
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw inferry::UsageError("usage: overhead MODEL");
  const inferry::Model model(argv[1], {.profile = inferry::Profile::throughput});
  inferry::Session session(model);
  std::map<int, Cost> by_sources;
  for (int round = 0; round < rounds; ++round) {
    by_sources[0].measure([&] {
      for (int i = 0; i < items; ++i) session.execute();
    });
    for (const int sources : {1, 32}) run_pipeline(model, session.inputs()[0], sources, by_sources[sources]);
  }
  fmt::print("Microseconds an item on {}: median (range) of {} interleaved rounds\n", session.runtime(),
             rounds);
  for (const auto& [sources, cost] : by_sources) {
    fmt::print("  {:<14} elapsed {}  CPU {}\n",
               sources == 0 ? "bare runtime" : fmt::format("{} sources", sources), summary(cost.wall),
               summary(cost.cpu));
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
