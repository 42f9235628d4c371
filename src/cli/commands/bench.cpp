#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "cli/benchmark/measure.h"
#include "cli/commands.h"
#include "cli/terminal/json.h"
#include "cli/terminal/runtime_times.h"
#include "inferry/devices.h"
#include "inferry/error.h"

namespace inferry::cli {
namespace {

Json as_json(const Measurement& result) {
  const auto last = static_cast<double>(result.latencies.size() - 1);
  const auto percentile = [&](double at) { return 1e3 * result.latencies[std::size_t(at * last)]; };
  Json stages;
  for (const auto& [name, seconds] : result.stages) stages[name] = 1e3 * seconds;
  Json report{{"runtime", result.runtime},
              {"precision", to_string(result.precision)},
              {"workers", result.workers},
              {"threads", result.threads},
              {"frames", result.latencies.size()},
              {"seconds", result.seconds},
              {"fps", result.fps()},
              {"latency_ms", {{"p50", percentile(0.5)}, {"p90", percentile(0.9)}, {"p99", percentile(0.99)}}},
              {"stages_ms", stages},
              {"bottleneck",
               std::ranges::max(result.stages, {}, [](const auto& stage) { return stage.second; }).first}};
  if (result.copied_bytes)
    report["copied_bytes"] = static_cast<std::int64_t>(std::ceil(*result.copied_bytes));
  if (!result.runtime_times.empty()) report["runtime_times"] = times_as_json(result.runtime_times);
  return report;
}

std::string as_text(const Json& report) {
  const Json& latency = report["latency_ms"];
  std::string text = fmt::format(
      "{:.1f} fps on {}{}, with {} x {} (workers x threads)\nlatency: {:.2f} ms (p50), {:.2f} (p90), {:.2f} "
      "(p99)\n",
      report["fps"].get<double>(), report["runtime"].get<std::string>(),
      report["precision"] == "float32" ? "" : " in " + report["precision"].get<std::string>(),
      report["workers"].get<int>(), report["threads"].get<int>(), latency["p50"].get<double>(),
      latency["p90"].get<double>(), latency["p99"].get<double>());
  for (const auto& stage : report["stages_ms"].items()) {
    text += fmt::format("  {:<11} {:9.3f} ms a frame{}\n", stage.key(), stage.value().get<double>(),
                        report["bottleneck"] == stage.key() ? "  <- the bottleneck" : "");
  }
  if (report.contains("copied_bytes")) {
    text += fmt::format("the host copies {} bytes of pixels a frame, from decoder to model\n",
                        report["copied_bytes"].get<std::int64_t>());
  }
  return text + (report.contains("options") ? "Fastest: " + report["options"].get<std::string>() + "\n" : "");
}

/// Each usable device, each even split of the cores, and batches where the model has a dynamic one.
std::vector<RunFile> trials_for(const RunFile& run) {
  std::vector<std::string> devices = run.models[0].options.runtimes;
  for (const RuntimeStatus& runtime : devices.empty() ? runtimes() : std::vector<RuntimeStatus>{}) {
    for (const DeviceStatus& device : runtime.devices) {
      if (device.usable) devices.push_back(runtime.name + ":" + device.name);
    }
  }
  const Shape shape = run.models[0].open().info().inputs.at(0).shape;
  const std::vector<int> batches =
      shape.size() > 1 && shape[0] == dynamic ? std::vector{1, 2, 4, 8} : std::vector{0};
  const int cores = cores_for(run);
  std::vector<RunFile> trials;
  for (const std::string& device : devices) {
    for (int workers = 1; workers <= cores; ++workers) {
      for (const int batch : cores % workers == 0 ? batches : std::vector<int>{}) {
        RunFile& trial = trials.emplace_back(run);
        trial.models[0].options.runtimes = {device};
        trial.models[0].options.strict = true;
        trial.options.workers = workers;
        trial.options.batch = batch;
      }
    }
  }
  return trials;
}

Json tune(const RunFile& run, double seconds) {
  Json best;
  Json all = Json::array();
  for (const RunFile& trial : trials_for(run)) {
    std::string options =
        fmt::format("-r {} --workers {}", trial.models[0].options.runtimes[0], trial.options.workers);
    if (trial.options.threads > 0) options += fmt::format(" --threads {}", trial.options.threads);
    if (trial.options.batch > 0) options += fmt::format(" --batch {}", trial.options.batch);
    try {
      Json report = as_json(measure(trial, seconds));
      report["options"] = options;
      print_note(fmt::format("{:8.1f} fps with {}", report["fps"].get<double>(), options));
      all.push_back({{"options", options}, {"fps", report["fps"]}});
      if (best.is_null() || report["fps"] > best["fps"]) best = report;
    } catch (const UsageError&) {
      throw;
    } catch (const Error& error) {
      print_note(fmt::format("{} fails: {}", options, error.what()));
    }
  }
  if (best.is_null()) throw Error("no runtime could run it; see above");
  best["trials"] = all;
  return best;
}

int execute_bench(const Arguments& arguments) {
  if (!arguments.has("--model")) throw UsageError("no model is given; name one with -m MODEL");
  const char* usual = arguments.has("--tune") ? "2" : "5";
  const Json given =
      Json::parse(arguments.has("--seconds") ? arguments["--seconds"].back() : usual, nullptr, false);
  if (!given.is_number() || given <= 0) throw UsageError("--seconds: expected a number over 0, such as 0.5");
  RunFile run = arguments.run_of(arguments.model_files(), arguments["source"]);
  for (RunFile::SourceEntry& source : run.sources) {
    if (arguments.has("--decoder")) source.options.decoder = arguments["--decoder"].back();
  }
  if (run.sources.empty()) print_note("with no source, this is the runtime alone, on the graph as exported");
  // A timing beside the measurement would disturb it, and the figure should be of the runtime that wins.
  setenv("INFERRY_TIMING", "wait", 0);  // NOLINT(concurrency-mt-unsafe): no other thread reads it yet.
  const Measurement measured = arguments.has("--tune") ? Measurement{} : measure(run, given);
  const Json report = arguments.has("--tune") ? tune(run, given) : as_json(measured);
  arguments.has("--json") ? print_json(report)
                          : print(as_text(report) + times_as_text(measured.runtime_times));
  return 0;
}

}  // namespace

const Command bench_command{
    "bench",
    "Measure throughput, latency and the time of each stage",
    R"(Examples:
  inferry bench -m yolov8n.onnx clip.mp4
  inferry bench -m yolov8n.onnx clip.mp4 --tune
  inferry bench -m yolov8n.onnx --json)",
    {model_flag,
     {"source", "PATH", "As for run; with none, the bare model is measured"},
     {"--decoder", "NAME", "As for run: auto, software, or a decoder in hardware"},
     {"--seconds", "N", "Of each measurement; default 5, or 2 with --tune"},
     {"--tune", "", "Try each runtime, split of the cores and batch, and print the best as options"},
     {"--json", "", "Print it as JSON"}},
    Level::workers,
    execute_bench};

}  // namespace inferry::cli
