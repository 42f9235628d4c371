#include "predict/precision_trial.h"

#include <algorithm>
#include <bit>

#include "core/log.h"
#include "core/text.h"
#include "runtime/registry.h"

namespace inferry::predict {
namespace {

// One doubtful object can spoil the figures of a few inputs, so a near miss gets more of them.
constexpr std::size_t least_inputs = 8;
constexpr std::size_t most_inputs = 32;

/// A tenth of what `verify` allows. Boxes must then overlap by 0.98, and scores differ by 0.01 at most.
constexpr double tolerance = 0.02;
constexpr double hopeless = 5 * tolerance;

/// An object that is so close above `conf` may be just below it on the other side.
constexpr float doubtful_scores = 0.03F;

constexpr double least_gain = 1.05;

/// A run is advised from so many calls on, and of a model with so many weights.
constexpr std::uint64_t least_calls_for_advice = 16;
constexpr std::size_t least_bytes_for_advice = 1U << 20U;

std::atomic<bool> has_advised;

float counted_from(const Job& job, const Plan& plan) {
  const std::optional<float> asked = job.asked != nullptr ? job.asked->conf : std::nullopt;
  return asked.value_or(plan.recipe.conf.value_or(0)) + doubtful_scores;
}

/// Without times, only the graph can tell. One of 8 bits computes in those anyway.
bool looks_like_a_gain(const graph::Graph& graph) {
  return graph.weight_bytes() >= least_bytes_for_advice &&
         std::ranges::none_of(graph.layers(), [](const Layer& layer) {
           return layer.op.find("Quantize") != std::string::npos;
         });
}

}  // namespace

PrecisionTrial::PrecisionTrial(runtime::Network& network)
    : network_(network), is_open_(network.options().precision == Precision::automatic) {}

std::string PrecisionTrial::obstacle_for(const Runner& runner) {
  const runtime::Target& target = runner.target;
  if (!target.artifact->graph || target.artifact->engine) return "it runs as it was built";
  if (target.capabilities.lacks_float32) return target.name + " has only that one";
  if (runner.plan.task.table != nullptr) return "a plugin's task cannot be given an input twice";
  if (!runner.plan.recipe.feedback.empty()) return "its state would gather errors that no first inputs show";
  return {};
}

void PrecisionTrial::list_entrants(const runtime::Target& in_use) {
  exact_ = &in_use;
  evidence_ = {};
  entrants_.clear();
  const runtime::Times times = in_use.is_rival ? network_.times() : runtime::Times{};
  if (const RuntimeTime* exact = runtime::winner_in(times, Precision::float32)) {
    for (const RuntimeTime& time : runtime::faster_than_float32(times))
      entrants_.push_back({runtime::runtime_of(time.runtime), exact->seconds / time.seconds});
    if (entrants_.empty()) rejections_.emplace_back("no lower one was timed as faster on this machine");
  } else {
    for (std::string& runtime : network_.runtimes_left()) entrants_.push_back({std::move(runtime)});
  }
}

/// A runtime is loaded only when its turn comes.
const runtime::Target* PrecisionTrial::first_entrant() {
  for (; !entrants_.empty(); entrants_.pop_front()) {
    if (const runtime::Target* lower = network_.in_lower_precision(entrants_[0].runtime)) return lower;
  }
  stay(rejections_.empty() ? exact_->name + " has no faster one here" : join(rejections_, "; "));
  return nullptr;
}

/// An empty frame proves nothing. Nor does a blank one, which has no objects and gives the same again.
bool PrecisionTrial::shows_something(const Job& job, float conf) {
  verification::Answer answer{job.result};
  answer.result.picture = {};
  answer.result.attachment.reset();
  if (verification::compare(answer, answer, conf).figures(tolerance).empty()) return false;
  if (!answer.result.detections.empty()) return true;
  if (evidence_.last && verification::compare(*evidence_.last, answer, conf).difference.value() < 1e-3)
    return false;
  evidence_.last = std::move(answer);
  return true;
}

void PrecisionTrial::consider(const Runner& runner, std::span<Job* const> jobs, const Compute& compute) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || !is_open_ || !network_.is_in_use(runner.target)) return;
  if (const std::string obstacle = obstacle_for(runner); !obstacle.empty()) {
    is_open_ = false;
    return log::info("{}: --precision auto leaves its precision as it is: {}", runner.target.artifact->name,
                     obstacle);
  }
  if (exact_ != &runner.target) {  // A run on one photo ends here, and has lost no time.
    if (exact_ == nullptr) {
      log::info("{} computes in float32 until a faster precision has agreed with that on {} inputs",
                runner.target.artifact->name, least_inputs);
    }
    return list_entrants(runner.target);
  }

  // The whole batch is repeated, or its times could not be compared.
  std::vector<const Job*> originals;
  std::vector<bool> is_telling;
  std::deque<Job> repeats;
  std::vector<Job*> open;
  const runtime::Target* lower = first_entrant();
  for (const Job* job : jobs) {
    if (lower == nullptr || job->error || job->intervention != nullptr || job->wants_raw()) continue;
    originals.push_back(job);
    is_telling.push_back(shows_something(*job, counted_from(*job, runner.plan)));
    open.push_back(
        &repeats.emplace_back(Job{.input = job->input, .region = job->region, .asked = job->asked}));
  }
  if (std::ranges::count(is_telling, true) == 0) return;
  try {
    compute(*lower, open);
    for (std::size_t i = 0; i < originals.size(); ++i) {
      const Result& wanted = originals[i]->result;
      if (repeats[i].error) std::rethrow_exception(repeats[i].error);
      evidence_.agreement +=
          verification::compare({wanted}, {repeats[i].result}, counted_from(*originals[i], runner.plan));
      if (is_telling[i])
        evidence_.gains.push_back(wanted.timing.execute / std::max(repeats[i].result.timing.execute, 1e-9));
    }
  } catch (const std::exception& error) {
    return reject(*lower, fmt::format("fails ({})", one_line(error.what())));
  }
  judge(*lower);
}

void PrecisionTrial::judge(const runtime::Target& lower) {
  std::vector<double>& gains = evidence_.gains;
  const verification::Agreement& agreement = evidence_.agreement;
  if (gains.size() < least_inputs) return;
  std::vector<std::string> all;
  std::vector<std::string> missed;
  for (const verification::Figure& figure : agreement.figures(tolerance)) {
    all.push_back(fmt::format("{} {:.3f}", figure.name, figure.value));
    if (!figure.passes()) missed.push_back(all.back());
  }
  if (!missed.empty()) {
    if (gains.size() >= most_inputs || !agreement.is_within(hopeless))
      reject(lower, fmt::format("gives other results ({})", join(missed)));
    return;
  }
  std::ranges::sort(gains);
  const double gain = entrants_[0].known_gain > 0 ? entrants_[0].known_gain : gains[gains.size() / 2];
  if (gain < least_gain) {
    entrants_.resize(1);  // No other runtime is loaded on so little hope.
    return reject(lower, "is no faster");
  }
  is_open_ = false;
  network_.lower_to(lower);
  log::info("{}: --precision auto takes {} on {}, which is {:.1f} times as fast and agrees on {} inputs",
            lower.artifact->name, to_string(lower.precision), lower.name, gain, gains.size());
  log::debug("{}: {}", lower.artifact->name, join(all));
  evidence_ = {};
}

void PrecisionTrial::reject(const runtime::Target& lower, std::string_view reason) {
  rejections_.push_back(fmt::format("{} on {} {}", to_string(lower.precision), lower.name, reason));
  network_.retire(lower);
  entrants_.pop_front();
  evidence_ = {};
  first_entrant();
}

void PrecisionTrial::stay(std::string_view reason) {
  is_open_ = false;
  log::info("{}: --precision auto takes float32: {}", exact_->artifact->name, reason);
}

void PrecisionTrial::advise(const Runner& runner) {
  if (network_.options().precision != Precision::float32 || has_advised) return;
  // It asks again now and then, since the times may come later.
  const std::uint64_t calls = ++calls_;
  if (calls < least_calls_for_advice || !std::has_single_bit(calls) || !obstacle_for(runner).empty()) return;
  const runtime::Target& target = runner.target;
  const runtime::Times times = target.is_rival ? network_.times() : runtime::Times{};
  std::string gain;
  if (const RuntimeTime* exact = runtime::winner_in(times, Precision::float32)) {
    if (const runtime::Times faster = runtime::faster_than_float32(times); !faster.empty()) {
      gain = fmt::format("{:.1f} times as fast in {}", exact->seconds / faster[0].seconds,
                         to_string(faster[0].precision));
    }
  } else if (target.capabilities.lower_precision && looks_like_a_gain(*target.artifact->graph)) {
    gain = fmt::format("faster in {}", to_string(*target.capabilities.lower_precision));
  }
  if (gain.empty() || !log::enabled(LogLevel::info) || has_advised.exchange(true)) return;
  log::info("{} could run {} here; --precision auto takes that if its results agree", target.artifact->name,
            gain);
}

}  // namespace inferry::predict
