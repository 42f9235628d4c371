#pragma once

#include <algorithm>
#include <optional>

#include "inferry/devices.h"
#include "inferry/run_file.h"

namespace inferry::cli {

struct Measurement {
  std::string runtime{};
  int workers = 1;
  int threads = 1;
  double seconds = 0;
  std::vector<double> latencies{};                       ///< Of each item, in seconds, sorted.
  std::vector<std::pair<std::string, double>> stages{};  ///< The median seconds an item.
  std::optional<double> copied_bytes{};  ///< The mean of `Timing::copied_bytes`, where there are sources.
  Precision precision = Precision::float32;
  std::vector<RuntimeTime> runtime_times{};

  double fps() const { return static_cast<double>(latencies.size()) / seconds; }
};

inline int cores_for(const RunFile& run) {
  return run.options.threads > 0 ? std::min(run.options.threads, available_threads()) : available_threads();
}

/// For about `seconds`, after the first results. Sources that end are started again. Without sources, it is
/// the runtime alone, on the graph as exported and inputs of zeros.
Measurement measure(const RunFile& run, double seconds);

}  // namespace inferry::cli
