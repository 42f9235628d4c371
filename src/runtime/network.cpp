#include "runtime/network.h"

#include <algorithm>

#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "io/cpu_budget.h"
#include "runtime/model_files/format.h"

namespace inferry::runtime {
namespace {

std::atomic<int> compilations;

struct Compilation {
  Compilation() { ++compilations; }
  Compilation(const Compilation&) = delete;
  Compilation& operator=(const Compilation&) = delete;
  ~Compilation() { --compilations; }
};

int budget_for(const ModelOptions& options) {
  if (options.threads < 0) fail_usage("the thread count cannot be {}; use 0 for all cores", options.threads);
  const int available = cpu_budget();
  if (options.threads > available) {
    log::warning("{} threads were asked for, but this process may use {}", options.threads, available);
  }
  if (options.threads > 0) return std::min(options.threads, available);
  return options.profile == Profile::power_saving ? std::max(available / 2, 1) : available;
}

/// An axis that is left open counts as 1.
std::int64_t elements_in(const VariantKey& key) {
  std::int64_t all = 0;
  for (const auto& [name, shape] : key.shapes) {
    std::int64_t count = 1;
    for (const std::int64_t length : shape) count *= std::max<std::int64_t>(length, 1);
    all += count;
  }
  return all;
}

}  // namespace

bool is_compiling() { return compilations > 0; }

Network::Network(std::vector<Artifact> artifacts, ModelOptions options, const Plugins& plugins)
    : artifacts_(std::move(artifacts)),
      options_(std::move(options)),
      thread_budget_(budget_for(options_)),
      compiler_(options_, plugins),
      candidates_(list_candidates(artifacts_, options_)) {
  attempt([](const Target&) {});
}

const Target& Network::resolve(std::size_t candidate) {
  const std::lock_guard lock(mutex_);
  std::optional<Target>& target = candidates_[candidate].target;
  if (!target)
    target = call_backend(
        [&] { return find_target(std::span(candidates_).subspan(candidate), artifacts_, options_); });
  return *target;
}

void Network::attempt(const std::function<void(const Target&)>& body) {
  std::vector<RuntimeAttempt> failures;
  const std::size_t first = current_;
  std::optional<std::size_t> unfit;  // The first that is sound, but cannot take this input.
  std::size_t failures_before = 0;
  for (std::size_t i = first; i < candidates_.size(); ++i) {
    const Candidate& candidate = candidates_[i];
    const Target* target = nullptr;
    try {
      target = &resolve(i);
      body(*target);
      if (unfit) {
        tell_of_diversion(failures[failures_before], *target);
        failures.resize(failures_before);
      }
      if (unfit.value_or(i) != first) switch_to(first, unfit.value_or(i), failures);
      return;
    } catch (const RuntimeFailure& failure) {
      const std::string reason = one_line(failure.what());
      if (!unfit && dynamic_cast<const UnfitInput*>(&failure) != nullptr) {
        unfit = i;
        failures_before = failures.size();
      }
      // A missing library is the same for all of a runtime's devices.
      if (candidate.is_listed || std::ranges::count(failures, reason, &RuntimeAttempt::reason) == 0 ||
          target != nullptr)
        failures.push_back({target != nullptr ? target->name : candidate.name(), reason});
    }
  }
  const std::lock_guard lock(mutex_);
  failures.insert(failures.begin(), rejected_.begin(), rejected_.end());
  std::string attempts;
  for (const RuntimeAttempt& failure : failures)
    attempts += fmt::format(" [{}] {}", failure.runtime, failure.reason);
  const Artifact& artifact = artifacts_[0];
  fail("{}: no runtime could run this {} file{}:{}", artifact.name, format_name(artifact.format),
       options_.strict ? " in strict mode" : "", attempts);
}

void Network::tell_of_diversion(const RuntimeAttempt& refusal, const Target& stand_in) {
  const std::lock_guard lock(mutex_);
  if (!diverting_.insert(refusal.runtime).second) return;
  log::warning("{} cannot take an input: {}", refusal.runtime, refusal.reason);
  log::warning("such inputs go to {}, and the others stay on {}", stand_in.name, refusal.runtime);
}

void Network::switch_to(std::size_t from, std::size_t to, const std::vector<RuntimeAttempt>& failures) {
  std::string successor;
  {
    const std::lock_guard lock(mutex_);
    if (current_ != from) return;  // Another thread has announced it.
    current_ = to;
    rejected_.insert(rejected_.end(), failures.begin(), failures.end());
    successor = candidates_[to].target->name;
  }
  for (const RuntimeAttempt& failure : failures)
    log::warning("cannot use {}: {}", failure.runtime, failure.reason);
  log::warning("falling back to {}", successor);
}

Network::Variant& Network::variant_for(const Target& target, const VariantKey& key) {
  const std::lock_guard lock(mutex_);
  return variants_[{&target, key}];
}

void Network::release(const Target& target, const VariantKey& key) {
  Variant& variant = variant_for(target, key);
  const std::lock_guard lock(variant.mutex);
  if (variant.executable.use_count() == 1) variant.executable.reset();
}

std::shared_ptr<Executable> Network::compile(const Target& target, const VariantKey& key) {
  Variant& variant = variant_for(target, key);
  const std::lock_guard lock(variant.mutex);
  if (!variant.executable && variant.failure.empty()) {
    try {
      const Compilation counted;
      variant.executable = compiler_.compile(target, key);
      has_compiled_ = true;
    } catch (const RuntimeFailure& failure) {
      variant.failure = fmt::format("it could not load the model: {}", failure.what());
    }
    const std::lock_guard counting(mutex_);
    std::int64_t& most = most_compiled_[&target];
    if (variant.executable) most = std::max(most, elements_in(key));
    variant.is_oversize = most > 0 && elements_in(key) > most;
  }
  if (variant.is_oversize) throw UnfitInput(variant.failure);
  if (!variant.executable) throw RuntimeFailure(variant.failure);
  return variant.executable;
}

void Network::for_each_chosen(const std::function<void(const Target&)>& body) {
  bool any = false;
  const bool lists_several = std::ranges::count(candidates_, true, &Candidate::is_listed) > 1;
  for (std::size_t i = 0; lists_several && i < candidates_.size(); ++i) {
    if (!candidates_[i].is_listed) continue;
    try {
      body(resolve(i));
      any = true;
    } catch (const RuntimeFailure& failure) {
      if (options_.strict)
        fail("{}: {} cannot take it: {}", artifacts_[0].name, candidates_[i].runtime,
             one_line(failure.what()));
      log::warning("passing over {}: {}", candidates_[i].runtime, failure.what());
    }
  }
  if (!any) attempt(body);
}

RuntimeChoice Network::choice() {
  const std::lock_guard lock(mutex_);
  const Target& target = *candidates_[current_].target;
  return {target.name, target.backend->version(), rejected_};
}

Concurrency Network::default_concurrency() const {
  return options_.profile == Profile::throughput ? Concurrency{thread_budget_, 1}
                                                 : Concurrency{1, thread_budget_};
}

}  // namespace inferry::runtime
