// Which runtimes and devices are tried for a network, and in what order.
#pragma once

#include "runtime/target.h"

namespace inferry::runtime {

struct Candidate {
  std::string runtime;
  std::string device;      ///< Empty for the runtime's default.
  bool is_listed = false;  ///< The user named it.
  std::optional<Target> target{};

  std::string name() const { return device.empty() ? runtime : runtime + ":" + device; }
};

/// Those that the options name, with "auto" spelt out, and then the CPU unless they are strict.
std::vector<Candidate> list_candidates(const std::vector<Artifact>& artifacts, const ModelOptions& options);

/// Makes a target of the first candidate; the later ones tell what it may fall back on.
/// Throws if it is not usable.
Target find_target(std::span<const Candidate> candidates, const std::vector<Artifact>& artifacts,
                   const ModelOptions& options);

}  // namespace inferry::runtime
