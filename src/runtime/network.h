// A network in all its stored forms, the ordered runtimes that may run it, and what they have compiled.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "runtime/candidates.h"
#include "runtime/compiler.h"

namespace inferry::runtime {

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
  /// attempt.
  void attempt(const std::function<void(const Target&)>& body);

  /// Calls `body` with each runtime that the options list, or else with the one in use. One that fails is
  /// passed over with a warning, unless the options are strict or it is the last hope.
  void for_each_chosen(const std::function<void(const Target&)>& body);

  const Compiler& compiler() const { return compiler_; }

  /// Compiles on first use. Failures are remembered too.
  std::shared_ptr<Executable> compile(const Target& target, const VariantKey& key);

  /// Frees what was compiled, unless somebody still has it. It is compiled again if it is asked for.
  void release(const Target& target, const VariantKey& key);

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
  Variant& variant_for(const Target& target, const VariantKey& key);
  void tell_of_diversion(const RuntimeAttempt& refusal, const Target& stand_in);
  void switch_to(std::size_t from, std::size_t to, const std::vector<RuntimeAttempt>& failures);

  std::vector<Artifact> artifacts_;
  ModelOptions options_;
  int thread_budget_;
  Compiler compiler_;

  std::vector<Candidate> candidates_;
  std::atomic<std::size_t> current_ = 0;
  std::atomic<bool> has_compiled_ = false;

  std::mutex mutex_;
  std::vector<RuntimeAttempt> rejected_;
  std::map<std::pair<const Target*, VariantKey>, Variant> variants_;
  std::map<const Target*, std::int64_t> most_compiled_;  // Elements of a variant's shapes.
  std::set<std::string> diverting_;
};

/// Whether any thread is compiling a model. That may take minutes, and other threads may be waiting for it.
bool is_compiling();

}  // namespace inferry::runtime
