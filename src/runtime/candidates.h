// Which runtimes and devices are tried for a network, and in what order.
#pragma once

#include "runtime/target.h"
#include "runtime/timing/times.h"

namespace inferry::runtime {

struct Candidate {
  std::string runtime;
  std::string device;      ///< Empty for the runtime's default.
  bool is_listed = false;  ///< The user named it.
  bool is_rival = false;   ///< One of the CPU runtimes among which "auto" chooses.
  std::optional<Target> target{};
  std::optional<Target> lower{};  ///< The same in its lower precision, once that is asked for.

  std::string name() const { return device.empty() ? runtime : runtime + ":" + device; }
};

/// Those that the options name, with "auto" spelt out, and then the CPU unless they are strict.
std::vector<Candidate> list_candidates(const std::vector<Artifact>& artifacts, const ModelOptions& options);

/// Of those, "auto" passes over this one without a word.
bool is_tentative(const Candidate& candidate);

/// Puts the rival that won in that precision before the others, and any that gave other answers last.
void order_by_times(std::vector<Candidate>& candidates, const Times& times, Precision precision);

/// Makes a target of the first candidate; the later ones tell what it may fall back on.
/// Throws if it is not usable.
Target find_target(std::span<const Candidate> candidates, const std::vector<Artifact>& artifacts,
                   const ModelOptions& options);

}  // namespace inferry::runtime
