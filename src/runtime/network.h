// A network in all its stored forms, the ordered runtimes that may run it, and what they have compiled.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "runtime/candidates.h"
#include "runtime/compiler.h"
#include "runtime/timing/timer.h"

namespace inferry::runtime {

class Execution;

/// Safe to use from any number of threads.
class Network {
 public:
  /// Throws if no runtime is usable.
  Network(std::vector<Artifact> artifacts, ModelOptions options, const Plugins& plugins);

  const std::vector<Artifact>& artifacts() const { return artifacts_; }
  const ModelOptions& options() const { return options_; }

  /// Calls `body` with the runtime in use and, while it throws `RuntimeFailure`, with each later one.
  /// A later one takes over, with a warning, only once it has succeeded: an input that fails everywhere
  /// costs no runtime its place, and neither does an `UnfitInput`. If all fail, the error lists every
  /// attempt. A runtime that `is_tentative` gives way without a warning.
  void attempt(const std::function<void(const Target&)>& body);

  /// The same, but never in a precision that `automatic` has lowered.
  void attempt_in_order(const std::function<void(const Target&)>& body);

  /// Calls `body` with each runtime that the options list, or else with the one in use. One that fails is
  /// passed over with a warning, unless the options are strict or it is the last hope.
  void for_each_chosen(const std::function<void(const Target&)>& body);

  const Compiler& compiler() const { return compiler_; }

  /// Compiles on first use. Failures are remembered too.
  std::shared_ptr<Executable> compile(const Target& target, const VariantKey& key);

  /// Frees what was compiled, unless somebody still has it. It is compiled again if it is asked for.
  void release(const Target& target, const VariantKey& key);

  /// Tells of an execution that has given real results. In a long run, that has the rivals timed.
  void note_execution(const Target& target, const Execution& execution, double seconds);
  Times times() const { return timer_ ? timer_->times() : Times{}; }

  /// Whether it is the runtime in use, in its own precision.
  bool is_in_use(const Target& target);

  /// The one in use and, if that is a rival, the later rivals.
  std::vector<std::string> runtimes_left();

  /// Null unless it is one of those, is usable, and has a lower precision.
  const Target* in_lower_precision(const std::string& runtime);

  /// From now on, `attempt` begins with that one.
  void lower_to(const Target& lower);

  /// Says that the target is no longer wanted. Whoever has executions on one lets go of them when the count
  /// of retirements changes, and then calls `release_retired`.
  void retire(const Target& target);
  int retirements() const { return retirements_; }
  bool is_retired(const Target& target);
  void release_retired();

  bool has_compiled() const { return has_compiled_; }
  RuntimeChoice choice();

  /// The threads that the options and the machine allow.
  int thread_budget() const { return thread_budget_; }

  /// The split that the options' profile asks for.
  Concurrency default_concurrency() const;

 private:
  struct Variant {
    std::mutex mutex;
    std::shared_ptr<Executable> executable;
    std::string failure;
    bool is_oversize = false;  // It failed, and is larger than all that the runtime had compiled.
  };

  const Target& resolve(std::size_t candidate);
  const Target* stand_in_for(std::size_t candidate);
  [[noreturn]] void fail_everywhere(std::vector<RuntimeAttempt> failures);
  std::shared_ptr<Executable> compile_on(const Target& target, const VariantKey& key);
  std::optional<Contest> contest_for(const Target& target, const Execution& execution);
  Variant& variant_for(const Target& target, const VariantKey& key);
  void tell_of_diversion(const RuntimeAttempt& refusal, const Target& stand_in);
  void switch_to(std::size_t from, std::size_t to, const std::vector<RuntimeAttempt>& failures);

  std::vector<Artifact> artifacts_;
  ModelOptions options_;
  int thread_budget_;
  Compiler compiler_;

  std::vector<Candidate> candidates_;
  std::atomic<std::size_t> current_ = 0;
  std::atomic<const Target*> lowered_ = nullptr;
  std::atomic<bool> has_compiled_ = false;
  std::atomic<bool> tentative_has_served_ = false;
  std::atomic<int> retirements_ = 0;
  std::optional<Timer> timer_;

  std::mutex mutex_;
  std::vector<RuntimeAttempt> rejected_;
  std::map<std::pair<const Target*, VariantKey>, Variant> variants_;
  std::map<const Target*, std::int64_t> most_compiled_;  // Elements of a variant's shapes.
  std::set<std::string> diverting_;
  std::set<const Target*> retired_;
  std::map<const Executable*, const VariantKey*> keys_;
};

/// Whether any thread is compiling a model. That may take minutes, and other threads may be waiting for it.
bool is_compiling();

}  // namespace inferry::runtime
