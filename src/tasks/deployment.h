#pragma once

#include "tasks/plan.h"

namespace inferry::tasks {

/// What stands behind a `Model`: its network, its plugins, and a plan for each of its artifacts.
/// Safe to use from any number of threads.
class Deployment {
 public:
  Deployment(std::vector<runtime::Artifact> artifacts, const ModelOptions& options);

  runtime::Network& network() { return network_; }
  const Plugins& plugins() const { return plugins_; }

  /// The user's options over the recipe file that lies beside the artifact.
  const Recipe& stated(const runtime::Artifact& artifact) const { return stated_.at(&artifact); }

  /// Made on first use, which may compile and run the network with `concurrency`.
  /// With `conf`, it is a second plan, which differs from the model's own in that alone.
  const Plan& plan(const runtime::Target& target, runtime::Concurrency concurrency,
                   std::optional<float> conf = {});

  /// The plan for the runtime in use.
  const Plan& plan(runtime::Concurrency concurrency);

 private:
  TaskChoice choose_task(const Recipe& stated) const;

  Plugins plugins_;
  runtime::Network network_;
  std::map<const runtime::Artifact*, Recipe> stated_;

  std::mutex mutex_;
  std::map<std::pair<const runtime::Artifact*, std::optional<float>>, Plan> plans_;
  std::vector<std::unique_ptr<PluginHost>> told_;
};

}  // namespace inferry::tasks
