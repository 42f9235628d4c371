#include "runtime/network.h"

#include <malloc.h>

#include <algorithm>

#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "io/cpu_budget.h"
#include "runtime/execution.h"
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

bool is_compiling() { return compilations > 0 || awaits_timing(); }

Network::Network(std::vector<Artifact> artifacts, ModelOptions options, const Plugins& plugins)
    : artifacts_(std::move(artifacts)),
      options_(std::move(options)),
      thread_budget_(budget_for(options_)),
      compiler_(options_, plugins),
      candidates_(list_candidates(artifacts_, options_)) {
  std::vector<std::string> rivals;
  for (const Candidate& candidate : candidates_) {
    if (candidate.is_rival) rivals.push_back(candidate.runtime);
  }
  // An engine file runs as it was built.
  const auto onnx = std::ranges::find(artifacts_, Format::onnx, &Artifact::format);
  if (rivals.size() > 1 && onnx != artifacts_.end() && !onnx->engine &&
      onnx->graph->weight_folder().empty()) {
    timer_.emplace(onnx->name, *onnx->graph, std::move(rivals));
    order_by_times(candidates_, timer_->times(), options_.precision);
  }
  attempt([](const Target&) {});
}

const Target& Network::resolve(std::size_t candidate) {
  const std::lock_guard lock(mutex_);
  std::optional<Target>& target = candidates_[candidate].target;
  if (!target) {
    target = call_backend(
        [&] { return find_target(std::span(candidates_).subspan(candidate), artifacts_, options_); });
    if (is_tentative(candidates_[candidate]))
      target->stand_in = [this, candidate] { return stand_in_for(candidate); };
  }
  return *target;
}

const Target* Network::stand_in_for(std::size_t candidate) {
  for (std::size_t i = candidate + 1; i < candidates_.size(); ++i) {
    try {
      return &resolve(i);
    } catch (const RuntimeFailure& failure) {
      log::debug("{} cannot stand in: {}", candidates_[i].name(), failure.what());
    }
  }
  return nullptr;
}

void Network::attempt(const std::function<void(const Target&)>& body) {
  const Target* lower = lowered_;
  if (lower == nullptr) return attempt_in_order(body);
  try {
    body(*lower);
  } catch (const RuntimeFailure& failure) {
    attempt_in_order(body);
    if (lower->stand_in || dynamic_cast<const UnfitInput*>(&failure) != nullptr ||
        lowered_.exchange(nullptr) == nullptr)
      return;
    log::warning("{} fails in {}, so it is float32 from now on: {}", lower->name, to_string(lower->precision),
                 one_line(failure.what()));
    retire(*lower);
  }
}

void Network::attempt_in_order(const std::function<void(const Target&)>& body) {
  std::vector<RuntimeAttempt> failures;
  std::vector<RuntimeAttempt> unspoken;
  bool has_tried_another = false;
  const std::size_t first = current_;
  std::optional<std::size_t> unfit;  // The first that is sound, but cannot take this input.
  std::size_t failures_before = 0;
  for (std::size_t i = first; i < candidates_.size(); ++i) {
    const Candidate& candidate = candidates_[i];
    const Target* target = nullptr;
    try {
      target = &resolve(i);
      body(*target);
      if (unfit && !is_tentative(candidates_[*unfit])) tell_of_diversion(failures[failures_before], *target);
      if (unfit) failures.resize(failures_before);
      if (unfit.value_or(i) != first) switch_to(first, unfit.value_or(i), failures);
      return;
    } catch (const RuntimeFailure& failure) {
      const RuntimeAttempt failed{target != nullptr ? target->name : candidate.name(),
                                  one_line(failure.what())};
      const bool is_quiet = is_tentative(candidate);
      // What a tentative one has served stays with it, whichever variant came first.
      const bool is_unfit =
          is_quiet ? tentative_has_served_.load() : dynamic_cast<const UnfitInput*>(&failure) != nullptr;
      if (!unfit && is_unfit) {
        unfit = i;
        failures_before = failures.size();
      }
      if (is_quiet) {
        log::debug("{} leaves this to the next runtime: {}", failed.runtime, failed.reason);
        unspoken.push_back(failed);
        continue;
      }
      has_tried_another |= target != nullptr;
      // A missing library is the same for all of a runtime's devices.
      if (candidate.is_listed || target != nullptr ||
          std::ranges::count(failures, failed.reason, &RuntimeAttempt::reason) == 0)
        failures.push_back(failed);
    }
  }
  if (!has_tried_another) failures.insert(failures.end(), unspoken.begin(), unspoken.end());
  fail_everywhere(std::move(failures));
}

void Network::fail_everywhere(std::vector<RuntimeAttempt> failures) {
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
  const Target* tentative = nullptr;
  {
    const std::lock_guard lock(mutex_);
    if (current_ != from) return;  // Another thread has announced it.
    current_ = to;
    rejected_.insert(rejected_.end(), failures.begin(), failures.end());
    successor = candidates_[to].target->name;
    if (candidates_[from].target && is_tentative(candidates_[from])) tentative = &*candidates_[from].target;
  }
  if (tentative != nullptr) retire(*tentative);
  if (failures.empty()) return;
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
  if (key.part.empty() || key.part == resized_part) return compile_on(target, key);
  return with_stand_in(target, [&](const Target& on) { return compile_on(on, key); });
}

std::shared_ptr<Executable> Network::compile_on(const Target& target, const VariantKey& key) {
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
    if (variant.executable) keys_[variant.executable.get()] = &variants_.find({&target, key})->first.second;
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
  if (!any) attempt_in_order(body);
}

RuntimeChoice Network::choice() {
  const std::lock_guard lock(mutex_);
  const Target* lower = lowered_;
  const Target& target = lower != nullptr ? *lower : *candidates_[current_].target;
  return {target.name, target.backend->version(), rejected_, target.precision};
}

void Network::note_execution(const Target& target, const Execution& execution, double seconds) {
  if (target.stand_in) tentative_has_served_ = true;
  if (!timer_ || !target.is_rival || target.device != "cpu") return;
  const auto contest = [&] { return contest_for(target, execution); };
  timer_->count(seconds, std::cref(contest));
}

std::optional<Contest> Network::contest_for(const Target& target, const Execution& execution) {
  std::vector<Tensor> inputs;
  bool is_blank = true;  // Then any runtime might give the right answer.
  for (const Tensor& input : execution.inputs()) {
    const Tensor& copy = inputs.emplace_back(input.clone());
    const std::string_view bytes(static_cast<const char*>(copy.data), copy.byte_size());
    is_blank &= bytes.find_first_not_of('\0') == std::string_view::npos;
  }
  if (is_blank) return std::nullopt;
  std::unique_lock lock(mutex_);
  const VariantKey& key = *keys_.at(&execution.executable());
  lock.unlock();
  return Contest{edited_graph(*target.artifact, key), std::move(inputs), key.data_inputs};
}

bool Network::is_in_use(const Target& target) { return &target == &resolve(current_); }

std::vector<std::string> Network::runtimes_left() {
  const std::size_t first = current_;
  std::vector<std::string> runtimes{candidates_[first].runtime};
  for (std::size_t i = first + 1; i < candidates_.size() && candidates_[first].is_rival; ++i) {
    if (candidates_[i].is_rival) runtimes.push_back(candidates_[i].runtime);
  }
  return runtimes;
}

const Target* Network::in_lower_precision(const std::string& runtime) {
  for (std::size_t i = current_; i < candidates_.size(); ++i) {
    if (candidates_[i].runtime != runtime) continue;
    try {
      const Target& exact = resolve(i);
      if (!exact.capabilities.lower_precision) return nullptr;
      const std::lock_guard lock(mutex_);
      std::optional<Target>& lower = candidates_[i].lower;
      if (!lower) {
        lower = exact;
        lower->precision = *exact.capabilities.lower_precision;
        lower->exact = &exact;
      }
      return &*lower;
    } catch (const RuntimeFailure& failure) {
      log::debug("{} is not tried in a lower precision: {}", runtime, failure.what());
    }
  }
  return nullptr;
}

void Network::lower_to(const Target& lower) {
  lowered_ = &lower;
  retire(resolve(current_));
}

void Network::retire(const Target& target) {
  const std::lock_guard lock(mutex_);
  retired_.insert(&target);
  ++retirements_;
}

bool Network::is_retired(const Target& target) {
  const std::lock_guard lock(mutex_);
  return retired_.contains(&target);
}

void Network::release_retired() {
  std::vector<std::pair<const Target*, VariantKey>> unwanted;
  std::unique_lock lock(mutex_);
  for (const auto& [name, variant] : variants_) {
    if (retired_.contains(name.first)) unwanted.push_back(name);
  }
  lock.unlock();
  for (const auto& [target, key] : unwanted) release(*target, key);
  malloc_trim(0);
}

Concurrency Network::default_concurrency() const {
  return options_.profile == Profile::throughput ? Concurrency{thread_budget_, 1}
                                                 : Concurrency{1, thread_budget_};
}

}  // namespace inferry::runtime
