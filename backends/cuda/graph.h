#pragma once

#include "cuda/driver.h"

namespace inferry::cuda {

/// A stream's work, recorded once and then launched with one call. It fixes all shapes and addresses.
class Graph {
 public:
  /// Records what `enqueue` puts on the stream, none of which runs.
  template <class Enqueue>
  Graph(CUstream stream, const Enqueue& enqueue) {
    // Other workers may allocate and wait meanwhile.
    check(driver().cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL), "recording a graph");
    CUgraph recorded = nullptr;
    try {
      enqueue();
    } catch (...) {
      if (driver().cuStreamEndCapture(stream, &recorded) == CUDA_SUCCESS) driver().cuGraphDestroy(recorded);
      throw;
    }
    check(driver().cuStreamEndCapture(stream, &recorded), "recording a graph");
    const CUresult status = driver().cuGraphInstantiateWithFlags(&graph_, recorded, 0);
    driver().cuGraphDestroy(recorded);
    check(status, "preparing a graph");
  }
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph() {
    owner_.run([&](const Driver& calls) { calls.cuGraphExecDestroy(graph_); });
  }

  void launch(CUstream stream) const { check(driver().cuGraphLaunch(graph_, stream), "launching a graph"); }

 private:
  Owner owner_;
  CUgraphExec graph_ = nullptr;
};

}  // namespace inferry::cuda
