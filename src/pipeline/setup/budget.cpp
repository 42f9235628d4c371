#include "pipeline/setup/budget.h"

#include <algorithm>

#include "core/error.h"
#include "io/cpu_budget.h"

namespace inferry::pipeline {
namespace {

constexpr int most_workers = 4096;

bool wants_latency(const ModelSlot& slot) {
  return slot.model->network().options().profile == Profile::latency;
}

/// How many of a stream's items are worth working on at once.
int parallelism_of(const StreamPlan& stream, const Models& models) {
  const auto any_model = [&](auto&& test) {
    return std::ranges::any_of(stream.models, [&](std::size_t i) { return test(models[i]); });
  };
  if (any_model([](const ModelSlot& slot) { return slot.is_stateful(); })) return 1;
  if (!stream.stills.empty())
    return static_cast<int>(std::min<std::size_t>(stream.stills.size(), most_workers));
  const bool wants_throughput = any_model(
      [](const ModelSlot& slot) { return slot.model->network().options().profile == Profile::throughput; });
  return stream.flow == Flow::live && !wants_throughput ? 1 : most_workers;
}

}  // namespace

Budget plan_budget(const PipelineOptions& options, const Models& models, const Streams& streams) {
  if (options.workers < 0 || options.workers > most_workers || options.threads < 0 || options.batch < 0 ||
      options.batch > most_workers || !(options.batch_wait >= 0 && options.worker_timeout >= 0)) {
    fail_usage("workers and batch must be from 0 to {}, and threads, batch_wait and worker_timeout 0 or more",
               most_workers);
  }
  const int available = cpu_budget();
  int cores = options.threads > 0 ? std::min(options.threads, available) : available;
  int workers = 0;
  for (const ModelSlot& slot : models) {
    cores = std::min(cores, slot.model->network().thread_budget());
    for (const auto& plugin : slot.plugins())
      workers = std::max(workers, static_cast<int>(plugin->needs().workers));
  }
  if (options.workers > 0) workers = options.workers;
  const bool widens =
      workers == 0 && cores > 1 && streams.empty() && std::ranges::all_of(models, wants_latency);
  // Requests, and sources that come later, may be any number.
  if (workers == 0 && (options.until_stopped || options.reload)) workers = cores;
  if (workers == 0) {
    for (const StreamInfo* stream : streams)
      workers = std::min(workers + parallelism_of(stream->plan, models), cores);
  }
  return {
      cores, {workers, std::max(cores / workers, 1), std::max(options.batch, 1)}, cores < available, widens};
}

}  // namespace inferry::pipeline
