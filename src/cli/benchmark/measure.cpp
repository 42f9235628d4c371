#include "cli/benchmark/measure.h"

#include <chrono>
#include <future>

#include "inferry/error.h"
#include "inferry/log.h"
#include "inferry/session.h"

namespace inferry::cli {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

Session warm_session(const Model& model, int batch) {
  Session session(model);
  for (const TensorInfo& input : std::vector<TensorInfo>(session.inputs().begin(), session.inputs().end())) {
    Shape shape = input.shape;
    if (!shape.empty() && shape[0] == dynamic) shape[0] = std::max(batch, 1);
    if (std::ranges::count(shape, dynamic) > 0) {
      throw UsageError("the input \"" + input.name + "\" is " + describe(input) +
                       "; fix it with --shape, or name a source");
    }
    session.resize(input.name, shape);
  }
  session.execute();
  return session;
}

Measurement measure_runtime(const RunFile& run, double seconds) {
  ModelOptions options = run.models[0].options;
  const int cores = cores_for(run);
  Measurement result{.workers = run.options.workers > 0 ? run.options.workers : cores};
  result.threads = std::max(cores / result.workers, 1);
  // A model splits its threads in one of two ways, so any other split takes a model for each worker.
  const bool shares_model = result.threads == 1;
  options.profile = shares_model ? Profile::throughput : Profile::latency;
  options.threads = shares_model ? std::min(result.workers, cores) : result.threads;
  std::optional<Model> model;
  std::vector<Session> sessions;
  for (int i = 0; i < result.workers; ++i) {
    if (!model || !shares_model) model = Model::from_files(run.models[0].paths, options);
    sessions.push_back(warm_session(*model, run.options.batch));
  }
  result.runtime = sessions[0].runtime();
  result.precision = model->runtime().precision;
  result.runtime_times = model->runtime_times();
  const Shape& first = sessions[0].inputs()[0].shape;
  const std::size_t batch = first.size() > 1 ? first[0] : 1;

  const auto start = Clock::now();
  std::vector<std::future<std::vector<double>>> workers;
  workers.reserve(sessions.size());
  for (Session& session : sessions) {
    workers.push_back(std::async(std::launch::async, [&] {
      std::vector<double> latencies;
      do {
        const auto before = Clock::now();
        session.execute();
        latencies.insert(latencies.end(), batch, seconds_since(before));
      } while (seconds_since(start) < seconds);
      return latencies;
    }));
  }
  for (auto& worker : workers) std::ranges::copy(worker.get(), std::back_inserter(result.latencies));
  result.seconds = seconds_since(start);
  result.stages = {{"execute", result.workers / result.fps()}};
  return result;
}

Measurement measure_pipeline(const RunFile& run, double seconds, bool may_start_again = true) {
  const Model model = run.models[0].open();
  may_start_again &= model.runtime_times().empty();
  const int first_frames = run.models[0].options.precision == Precision::automatic ? 32 : 4;
  Measurement result{.stages = {{"read", 0}, {"preprocess", 0}, {"execute", 0}, {"decode", 0}, {"write", 0}}};
  std::array<std::vector<double>, 5> samples;
  double copied_bytes = 0;
  // The first round is short and is not counted: it compiles for the sources' shapes.
  for (bool warm = false; result.seconds < seconds; warm = true) {
    if (warm) set_log_level(LogLevel::warning);  // Each round would repeat the notes of the first.
    Pipeline pipeline(model, run.options);
    for (RunFile::SourceEntry source : run.sources) {
      if (!warm) source.options.max_frames = first_frames;
      pipeline.add_source(source.source, source.options);
    }
    Clock::time_point start;
    const auto record = [&](const Result& each) {
      if (!warm) return;
      const auto before = Clock::now();
      each.to_json();
      const Timing& took = each.timing;
      const std::array times{took.read, took.preprocess, took.execute, took.decode, seconds_since(before)};
      for (std::size_t i = 0; i < times.size(); ++i) samples[i].push_back(times[i]);
      result.latencies.push_back(took.latency);
      copied_bytes += static_cast<double>(took.copied_bytes);
      result.runtime = each.runtime;
      if (result.seconds + seconds_since(start) > seconds) pipeline.stop();
    };
    pipeline.add_sink(record, Pictures::as_stored);
    start = Clock::now();
    const Stats stats = pipeline.run();
    if (!stats.ok() || (warm && result.latencies.empty()))
      throw Error("not all inputs could be processed, so there is no figure");
    // The runtimes have just been timed, and the winner serves only a model that is opened now.
    if (may_start_again && !warm && !model.runtime_times().empty())
      return measure_pipeline(run, seconds, false);
    if (warm) result.seconds += stats.seconds;
    result.workers = stats.workers;
    result.threads = stats.threads;
  }
  for (std::size_t i = 0; i < samples.size(); ++i) {
    std::ranges::sort(samples[i]);
    result.stages[i].second = samples[i][samples[i].size() / 2];
  }
  result.precision = model.runtime().precision;
  result.runtime_times = model.runtime_times();
  result.copied_bytes = copied_bytes / static_cast<double>(result.latencies.size());
  return result;
}

}  // namespace

Measurement measure(const RunFile& run, double seconds) {
  Measurement result = run.sources.empty() ? measure_runtime(run, seconds) : measure_pipeline(run, seconds);
  std::ranges::sort(result.latencies);
  return result;
}

}  // namespace inferry::cli
