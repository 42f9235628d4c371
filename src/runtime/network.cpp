#include "runtime/network.h"

#include <algorithm>

#include "core/cpu_budget.h"
#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "runtime/format.h"
#include "runtime/registry.h"

namespace inferry::runtime {
namespace {

int budget_for(const ModelOptions& options) {
  if (options.threads < 0) fail_usage("the thread count cannot be {}; use 0 for all cores", options.threads);
  const int available = cpu_budget();
  if (options.threads > available) {
    log::warning("{} threads were asked for, but this process may use {}", options.threads, available);
  }
  if (options.threads > 0) return std::min(options.threads, available);
  return options.profile == Profile::power_saving ? std::max(available / 2, 1) : available;
}

std::vector<std::string> built_for(const std::vector<Artifact>& artifacts) {
  std::vector<std::string> targets;
  for (const Artifact& artifact : artifacts) {
    if (!artifact.engine) continue;
    for (const CompiledForm& form : artifact.engine->compiled) targets.push_back(form.target);
  }
  return targets;
}

std::string describe(const std::vector<RuntimeAttempt>& attempts) {
  std::vector<std::string> parts;
  parts.reserve(attempts.size());
  for (const auto& attempt : attempts)
    parts.push_back(fmt::format("[{}] {}", attempt.runtime, attempt.reason));
  return join(parts, " ");
}

}  // namespace

Network::Network(std::vector<Artifact> artifacts, ModelOptions options, const Plugins& plugins)
    : artifacts_(std::move(artifacts)),
      options_(std::move(options)),
      thread_budget_(budget_for(options_)),
      compiler_(options_, plugins) {
  list_candidates();
  attempt([](const Target&) {});
}

void Network::list_candidates() {
  const std::vector<std::string> known = runtime_names();
  const auto add = [&](const std::string& runtime, const std::string& device) {
    const auto same = [&](const Candidate& other) {
      return other.runtime == runtime && other.device == device;
    };
    if (std::ranges::none_of(candidates_, same)) candidates_.push_back({runtime, device});
  };
  const auto could_read = [&](const std::string& runtime) {
    return std::ranges::any_of(artifacts_, [&](const Artifact& artifact) {
      return artifact.format == Format::onnx ? is_installed(runtime)
                                             : native_runtime(artifact.format) == runtime;
    });
  };

  std::vector<std::string> wanted = split(lower(join(options_.runtimes, ",")), ",");
  if (wanted.empty()) wanted.emplace_back("auto");
  for (const std::string& entry : wanted) {
    const std::size_t colon = std::min(entry.find(':'), entry.size());
    const std::string runtime = entry.substr(0, colon);
    if (entry == "auto") {
      for (const std::string& target : built_for(artifacts_))
        add(target.substr(0, target.find(':')), target.substr(target.find(':') + 1));
      for (const std::string& name : known) {
        if (could_read(name) && std::ranges::count(candidates_, name, &Candidate::runtime) == 0)
          add(name, "");
      }
    } else if (std::ranges::count(known, runtime) > 0) {
      add(runtime, entry.substr(std::min(colon + 1, entry.size())));
    } else {
      fail_usage("there is no runtime \"{}\"; {}", runtime, suggest(runtime, known));
    }
  }
  if (std::ranges::count(wanted, "auto") == 0) listed_ = candidates_.size();
  if (options_.strict && !candidates_.empty()) return;
  for (const char* runtime : {"onnxruntime", "openvino"}) {
    const auto is_its_cpu = [&](const Candidate& other) {
      return other.runtime == runtime && other.device.empty();
    };
    if ((could_read(runtime) || candidates_.empty()) && std::ranges::none_of(candidates_, is_its_cpu)) {
      add(runtime, "cpu");
    }
  }
}

const Target& Network::resolve(Candidate& candidate) {
  const std::lock_guard lock(mutex_);
  if (candidate.target) return *candidate.target;
  return call_backend([&]() -> const Target& {
    Backend& backend = backend_for(candidate.runtime);
    const auto artifact = std::ranges::find_if(
        artifacts_, [&](const Artifact& stored) { return backend.reads(stored.format); });
    if (artifact == artifacts_.end()) {
      fail("it cannot read the {} format; give the network in a format of its own too",
           format_name(artifacts_[0].format));
    }
    const DeviceStatus device =
        backend.device(candidate.device.empty() ? backend.device_names().at(0) : candidate.device);
    if (!device.usable) fail("{}", device.problem);
    return candidate.target.emplace(
        Target{candidate.runtime + ":" + device.name, device.name, &backend, &*artifact});
  });
}

void Network::attempt(const std::function<void(const Target&)>& body) {
  std::vector<RuntimeAttempt> failures;
  const std::size_t first = current_;
  for (std::size_t i = first; i < candidates_.size(); ++i) {
    Candidate& candidate = candidates_[i];
    const Target* target = nullptr;
    try {
      target = &resolve(candidate);
      body(*target);
      if (i != first) switch_to(first, i, failures);
      return;
    } catch (const RuntimeFailure& failure) {
      const std::string asked = candidate.runtime + (candidate.device.empty() ? "" : ":") + candidate.device;
      failures.push_back({target != nullptr ? target->name : asked, one_line(failure.what())});
    }
  }
  const std::lock_guard lock(mutex_);
  failures.insert(failures.begin(), rejected_.begin(), rejected_.end());
  const Artifact& artifact = artifacts_[0];
  fail("{}: no runtime could run this {} model{}: {}", artifact.name, format_name(artifact.format),
       options_.strict ? " in strict mode" : "", describe(failures));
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

std::shared_ptr<Executable> Network::compile(const Target& target, const VariantKey& key) {
  Variant& variant = [&]() -> Variant& {
    const std::lock_guard lock(mutex_);
    return variants_[{&target, key}];
  }();
  const std::lock_guard lock(variant.mutex);
  if (!variant.executable && variant.failure.empty()) {
    try {
      variant.executable = compiler_.compile(target, key);
      has_compiled_ = true;
    } catch (const RuntimeFailure& failure) {
      variant.failure = fmt::format("it could not load the model: {}", failure.what());
    }
  }
  if (!variant.executable) throw RuntimeFailure(variant.failure);
  return variant.executable;
}

void Network::for_each_chosen(const std::function<void(const Target&)>& body) {
  bool any = false;
  for (std::size_t i = 0; listed_ > 1 && i < listed_; ++i) {
    try {
      body(resolve(candidates_[i]));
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
