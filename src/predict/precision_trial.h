// `--precision auto`. Results are float32's until a lower precision has given the same on real inputs, and
// has proved faster. Each run tries that anew, since it depends on what the model is shown.
#pragma once

#include <deque>

#include "core/comparison/agreement.h"
#include "predict/runner.h"

namespace inferry::predict {

/// One for a network. Any thread may use it; while one compares, the others go on in float32.
class PrecisionTrial {
 public:
  /// Computes jobs on a target. Throws `RuntimeFailure` if that fails.
  using Compute = std::function<void(const runtime::Target&, std::vector<Job*>)>;

  explicit PrecisionTrial(runtime::Network& network);

  /// Whether `consider` still wants to see jobs.
  bool is_open() const { return is_open_; }

  /// Why the model stays in the precision that it has; empty if another may be tried.
  static std::string obstacle_for(const Runner& runner);

  /// `jobs` have been through `runner`, and keep their results. It may compute them once more.
  void consider(const Runner& runner, std::span<Job* const> jobs, const Compute& compute);

  /// Counts a call of a predictor. A long run in float32 that could gain from the trial is told so, once.
  void advise(const Runner& runner);

 private:
  struct Entrant {
    std::string runtime;
    double known_gain = 0;  ///< Where the runtimes have been timed.
  };

  /// What is known so far of the first entrant.
  struct Evidence {
    verification::Agreement agreement{};
    std::vector<double> gains{};  ///< One for each input that showed something.
    std::optional<verification::Answer> last{};
  };

  void list_entrants(const runtime::Target& in_use);
  const runtime::Target* first_entrant();
  bool shows_something(const Job& job, float conf);
  void judge(const runtime::Target& lower);
  void reject(const runtime::Target& lower, std::string_view reason);
  void stay(std::string_view reason);

  runtime::Network& network_;
  std::atomic<bool> is_open_;
  std::atomic<std::uint64_t> calls_ = 0;

  std::mutex mutex_;
  const runtime::Target* exact_ = nullptr;
  std::deque<Entrant> entrants_;
  Evidence evidence_;
  std::vector<std::string> rejections_;
};

}  // namespace inferry::predict
