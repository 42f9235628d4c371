// Models and inputs for the runtime in support/fake_backend.cpp, and pipelines of them.
#pragma once

#include <fmt/format.h>

#include <future>
#include <thread>

#include "support/support.h"

namespace inferry::test {

inline Model echo(const char* batch = "1", std::vector<std::string> runtimes = {"fake"}) {
  return model_from(fmt::format("g (float[{0},3] x) => (float[{0},3] y) {{ y = Identity(x) }}", batch),
                    {.runtimes = std::move(runtimes), .strict = true});
}

inline Model accumulator() {
  return model_from(
      "g (float[N,3] x, float[N,1] sum) => (float[N,3] y, float[N,1] next) { y = Add(x, sum)  next = "
      "Identity(sum) }",
      {.runtimes = {"fake"}, .strict = true, .recipe = {.feedback = {{"next", "sum"}}}});
}

inline Input row(int value, int milliseconds = 0) {
  return {.tensors = {tensor_of({static_cast<float>(value), static_cast<float>(milliseconds), 0}, {1, 3})}};
}

/// A pipeline that keeps its results by source. They may be read once it has ended.
struct Rig {
  explicit Rig(const Model& model, const PipelineOptions& options = {}) : pipeline(model, options) {
    pipeline.add_sink([this](const Result& result) { results[result.source].push_back(result); });
  }

  Stats feed(std::vector<Input> inputs, const SourceOptions& options = {}) {
    Feed only = pipeline.add_feed("a", options);
    pipeline.start();
    for (Input& input : inputs) only.push(std::move(input));
    only.close();
    return pipeline.wait();
  }

  std::vector<int> column(const std::string& source, std::size_t index = 0) {
    std::vector<int> values;
    for (const Result& result : results[source])
      values.push_back(static_cast<int>(result.outputs.at(0).to_floats().at(index)));
    return values;
  }

  std::map<std::string, std::vector<Result>> results;
  Pipeline pipeline;
};

inline void expect_counts(const SourceStats& source, int processed, int dropped, int failed) {
  EXPECT_THAT((std::array{source.processed, source.dropped, source.failed}),
              testing::ElementsAre(processed, dropped, failed));
  EXPECT_EQ(source.read, processed + dropped + failed);
}

inline void wait_until(const std::function<bool()>& condition) {
  while (!condition()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

inline void wait_for_results(const Pipeline& pipeline, int count) {
  wait_until([&] { return pipeline.stats().sources[0].processed >= count; });
}

/// Its first output is the red of a picture's first pixel, over 200.
inline Model redness() {
  return model_from("g (float[1,3,2,2] x) => (float[1,3] y) { z = GlobalAveragePool(x)  y = Flatten(z) }",
                    {.runtimes = {"fake"},
                     .strict = true,
                     .recipe = {.mean = {{0, 0, 0}}, .std = {{200, 200, 200}}, .task = TaskKind::raw}});
}

/// Keeps one worker from its work while it lives, in the reply to a request.
class BusyWorker {
 public:
  explicit BusyWorker(Pipeline& pipeline) {
    const auto is_busy = std::make_shared<std::promise<void>>();
    const std::future<void> busy = is_busy->get_future();
    pipeline.submit({.input = row(0)},
                    [is_busy, freed = free_.get_future().share()](const Result&, const std::exception_ptr&) {
                      is_busy->set_value();
                      freed.wait();
                    });
    busy.wait();
  }
  BusyWorker(const BusyWorker&) = delete;
  BusyWorker& operator=(const BusyWorker&) = delete;
  ~BusyWorker() { free_.set_value(); }

 private:
  std::promise<void> free_;
};

}  // namespace inferry::test
