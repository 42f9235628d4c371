// The timing itself, which lib/inferry/time-runtimes does in a process of its own.
#pragma once

#include <set>

#include "graph/graph.h"
#include "inferry/export.h"
#include "runtime/timing/times.h"

namespace inferry::runtime {

struct Contest {
  graph::Graph graph;  ///< The variant that really runs.
  std::vector<Tensor> inputs;
  std::set<std::string> data_inputs;
  std::vector<std::string> runtimes{};  ///< In the order of the first guess.
  std::string key{};                    ///< Where the cache gets the times.
  bool is_awaited = false;              ///< Else it uses only the processor time that nobody wants.
};

/// Throws if the other end has gone.
void send_contest(const Contest& contest, int socket);

/// Runs each runtime on one thread, in float32 and in its lower precision. They take turns, and only
/// processor time counts, so a busy machine slows all alike.
Times hold_contest(const Contest& contest);

}  // namespace inferry::runtime

namespace inferry::detail {

/// That program's `main`. Standard input is a socket, which brings the contest and takes the times back.
INFERRY_API int time_runtimes();

}  // namespace inferry::detail
