// Streams, events and graphs.
#include <deque>
#include <memory>
#include <utility>

#include "gpu.h"
#include "simulator.h"

namespace inferry::simulator::gpu {

struct Queue {
  int number = 0;
  int gpu = current();
  std::deque<Work> waiting{};
  std::size_t done = 0;
  std::optional<std::vector<Work>> captured{};
  bool is_spoilt = false;

  std::size_t end() const { return done + waiting.size(); }

  void run_until(std::size_t position) {
    if (done >= position) return;
    const Access access;
    while (done < position) {
      const Work work = std::move(waiting.front());
      waiting.pop_front();
      ++done;
      work();
    }
  }
};

}  // namespace inferry::simulator::gpu

struct CUstream_st : inferry::simulator::Counted {
  std::shared_ptr<inferry::simulator::gpu::Queue> queue;
};

struct CUevent_st : inferry::simulator::Counted {
  inferry::simulator::gpu::Work reach = [] {};
};

struct CUgraph_st : inferry::simulator::Counted {
  std::vector<inferry::simulator::gpu::Work> nodes;
};

struct CUgraphExec_st : CUgraph_st {};

namespace inferry::simulator::gpu {
namespace {

/// Each GPU's default stream is under a negative number.
auto& queues = *new std::map<int, std::shared_ptr<Queue>>;

const std::shared_ptr<Queue>& queue_of(CUstream stream) {
  if (stream != nullptr) return stream->queue;
  std::shared_ptr<Queue>& standard = queues[-1 - current()];
  if (!standard) standard = std::make_shared<Queue>();
  return standard;
}

/// It goes even if the call is to fail, so that a leak is always the caller's.
template <class Handle>
CUresult destroy(const char* function, Handle* handle) {
  const std::lock_guard lock(mutex());
  require(handle != nullptr, "only what was made is destroyed");
  delete handle;
  return start_call(function);
}

}  // namespace

void enqueue(CUstream stream, Work work) {
  const std::lock_guard lock(mutex());
  Queue& queue = *queue_of(stream);
  require(queue.gpu == current(), "a stream is used in the context that made it");
  if (queue.captured) {
    queue.captured->push_back(std::move(work));
  } else {
    queue.waiting.push_back(std::move(work));
  }
}

bool finish(CUstream stream) {
  const std::lock_guard lock(mutex());
  Queue& queue = *queue_of(stream);
  queue.is_spoilt = queue.captured.has_value();
  if (!queue.is_spoilt) queue.run_until(queue.end());
  return !queue.is_spoilt;
}

bool is_capturing(CUstream stream) {
  const std::lock_guard lock(mutex());
  return queue_of(stream)->captured.has_value();
}

int number_of(CUstream stream) { return queue_of(stream)->number; }

SIMULATED CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  INFERRY_DRIVER_CALL(true);
  require(flags == CU_STREAM_NON_BLOCKING, "the stand-in's streams never wait for the default one");
  static int made = 0;
  ++made;
  *stream = new CUstream_st;
  (*stream)->queue = queues[made] = std::make_shared<Queue>(Queue{made});
  return CUDA_SUCCESS;
}

SIMULATED CUresult cuStreamDestroy(CUstream stream) {
  const std::lock_guard lock(mutex());
  require(stream->queue->waiting.empty() && !stream->queue->captured,
          "a stream's work is waited for before its end");
  queues.erase(stream->queue->number);
  return destroy(__func__, stream);
}

/// A failure is that of the work, which has ended by then.
SIMULATED CUresult cuStreamSynchronize(CUstream stream) {
  const std::lock_guard lock(mutex());
  const CUresult status = start_call(__func__);
  if (status == CUDA_ERROR_INVALID_CONTEXT) return status;
  return finish(stream) ? status : CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

SIMULATED CUresult cuCtxSynchronize() {
  INFERRY_DRIVER_CALL(true);
  for (const auto& [number, queue] : queues) {
    if (queue->gpu == current()) queue->run_until(queue->end());
  }
  return CUDA_SUCCESS;
}

SIMULATED CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  INFERRY_DRIVER_CALL(true);
  require(flags == 0 && !is_capturing(stream), "a graph cannot wait for work outside it");
  enqueue(stream, event->reach);
  return CUDA_SUCCESS;
}

SIMULATED CUresult cuEventCreate(CUevent* event, unsigned flags) {
  INFERRY_DRIVER_CALL(true);
  require((flags & CU_EVENT_DISABLE_TIMING) != 0, "the stand-in keeps no time");
  *event = new CUevent_st;
  return CUDA_SUCCESS;
}

SIMULATED CUresult cuEventDestroy(CUevent event) { return destroy(__func__, event); }

SIMULATED CUresult cuEventRecord(CUevent event, CUstream stream) {
  INFERRY_DRIVER_CALL(true);
  event->reach = [queue = queue_of(stream), position = queue_of(stream)->end()] {
    queue->run_until(position);
  };
  return CUDA_SUCCESS;
}

SIMULATED CUresult cuEventSynchronize(CUevent event) {
  const std::lock_guard lock(mutex());
  event->reach();
  return start_call(__func__);
}

SIMULATED CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  INFERRY_DRIVER_CALL(true);
  require(stream != nullptr && !is_capturing(stream) && mode == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL,
          "a capture has a stream to itself, and leaves other threads alone");
  stream->queue->captured.emplace();
  return CUDA_SUCCESS;
}

SIMULATED CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  std::vector<Work> nodes;
  {
    const std::lock_guard ending(mutex());
    require(is_capturing(stream), "only a capture that began can end");
    nodes = std::move(*stream->queue->captured);
    stream->queue->captured.reset();
  }
  *graph = nullptr;
  INFERRY_DRIVER_CALL(true);
  if (std::exchange(stream->queue->is_spoilt, false)) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  *graph = new CUgraph_st;
  (*graph)->nodes = std::move(nodes);
  return CUDA_SUCCESS;
}

SIMULATED CUresult cuGraphDestroy(CUgraph graph) { return destroy(__func__, graph); }

SIMULATED CUresult cuGraphInstantiateWithFlags(CUgraphExec* ready, CUgraph graph, unsigned long long flags) {
  INFERRY_DRIVER_CALL(true);
  if (flags != 0) return CUDA_ERROR_INVALID_VALUE;
  *ready = new CUgraphExec_st;
  (*ready)->nodes = graph->nodes;
  return CUDA_SUCCESS;
}

SIMULATED CUresult cuGraphExecDestroy(CUgraphExec ready) { return destroy(__func__, ready); }

SIMULATED CUresult cuGraphLaunch(CUgraphExec ready, CUstream stream) {
  if (const std::optional<int> status = enter(__func__))
    return *status < 0 ? CUDA_SUCCESS : CUDA_ERROR_UNKNOWN;
  for (const Work& node : ready->nodes) enqueue(stream, node);
  return CUDA_SUCCESS;
}

}  // namespace inferry::simulator::gpu
