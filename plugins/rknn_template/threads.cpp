// The plugin's input and output threads. Frames of one input reach rknn_output in order: a worker that is
// early leaves its outputs with the frame, and whoever brings the missing frame hands over both.
#include <fmt/format.h>

#include <map>
#include <mutex>
#include <thread>

#include "adapter.h"
#include "inferry/plugin.hpp"
#include "tensors.h"

namespace inferry::rknn_template {
namespace {

using plugin::detail::guarded;

/// A ThreadData between its init and uninit.
class Thread {
 public:
  Thread(const inferry_host* host, ThreadType type)
      : data{host->index, type, nullptr, nullptr, &Adapter::of(host).legacy} {
    if (data.plugin->init(&data) != 0) {
      throw std::runtime_error(fmt::format("init failed for {} thread {}",
                                           type == THREAD_TYPE_INPUT ? "input" : "output", host->index));
    }
  }
  Thread(const Thread&) = delete;
  Thread& operator=(const Thread&) = delete;
  ~Thread() {
    if (data.plugin->uninit(&data) != 0) log_warning("uninit failed");
  }

  ThreadData data;
  std::mutex mutex;
};

struct InputThread;

/// One frame, from rknn_input to rknn_input_release.
struct Unit {
  InputThread& origin;
  std::uint64_t number;
  InputUnit inputs;
  ThreadData as_read;  // It holds the frame's sync pointer.

  std::vector<std::vector<std::byte>> outputs{};
  bool as_floats = false;
  std::shared_ptr<Thread> worker{};
  bool released = false;

  /// Returns false if the plugin failed.
  bool hand_over(Thread& thread) {
    std::vector<rknn_output> buffers;
    for (std::vector<std::byte>& output : outputs) {
      buffers.push_back({static_cast<std::uint8_t>(as_floats), 0, static_cast<std::uint32_t>(buffers.size()),
                         output.data(), static_cast<std::uint32_t>(output.size())});
    }
    OutputUnit unit{buffers.data(), static_cast<std::uint32_t>(buffers.size())};
    const std::lock_guard lock(thread.mutex);
    thread.data.plugin_sync_data = as_read.plugin_sync_data;
    const bool ok = thread.data.plugin->rknn_output(&thread.data, &unit) == 0;
    release(thread.data);
    return ok;
  }

  void release(ThreadData& thread) {
    released = true;
    if (thread.plugin->rknn_input_release(&thread, &inputs) != 0) log_warning("rknn_input_release failed");
  }
};

struct InputThread {
  explicit InputThread(const inferry_host* host)
      : most_failures(std::max(std::atoi(host->option(host, "input_failures")), 1)),
        thread(host, THREAD_TYPE_INPUT) {}

  int read(const inferry_host* host, inferry_input& input) {
    InputUnit inputs{};
    if (thread.data.plugin->rknn_input(&thread.data, &inputs) != 0) return after_failure(host);
    failures = 0;
    auto unit = std::make_unique<Unit>(Unit{*this, count++, inputs, thread.data});
    try {
      describe(host, inputs, input);
    } catch (const std::exception&) {
      unit->release(unit->as_read);
      throw;
    }
    input.data = unit.release();
    input.release = [](void* data) {
      const std::unique_ptr<Unit> ended(static_cast<Unit*>(data));
      ended->origin.forget(*ended);
    };
    return INFERRY_OK;
  }

  /// The interface has no way to say "no more", so failing for good is how an input ends.
  int after_failure(const inferry_host* host) {
    if (++failures < most_failures) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      return INFERRY_AGAIN;
    }
    if (count == 0)
      throw std::runtime_error(
          fmt::format("rknn_input failed {} times and never gave a frame; check its input", failures));
    host->log(host, INFERRY_LOG_INFO,
              fmt::format("input {} has ended: rknn_input failed {} times in a row", host->index, failures)
                  .c_str());
    return INFERRY_END;
  }

  void describe(const inferry_host* host, const InputUnit& inputs, inferry_input& input) {
    if (inputs.inputs == nullptr || inputs.n_inputs == 0)
      throw std::runtime_error("rknn_input gave no input; fill its InputUnit");
    given.clear();
    tensors.clear();
    for (const rknn_input& one : std::span(inputs.inputs, inputs.n_inputs)) {
      if (one.index >= host->input_count) {
        throw std::runtime_error(
            fmt::format("rknn_input gave input {}, but the model has {}", one.index, host->input_count));
      }
      const GivenInput& taken = given.emplace_back(one, host->inputs[one.index], one.index == 0);
      if (taken.is_picture()) input.picture = taken.picture;
      if (!taken.is_picture()) tensors.push_back(taken.tensor);
    }
    input.tensors = tensors.data();
    input.tensor_count = tensors.size();
  }

  bool finish(Unit& unit, Thread& worker) {
    const std::lock_guard lock(mutex);
    waiting[unit.number] = &unit;
    bool ok = true;
    for (; !waiting.empty() && waiting.begin()->first <= next; waiting.erase(waiting.begin())) {
      next = std::max(next, waiting.begin()->first + 1);
      ok &= waiting.begin()->second->hand_over(worker);
    }
    return ok;
  }

  /// The host is done with the frame. It is still unreleased only if it, or one before it, failed.
  void forget(Unit& unit) {
    const std::lock_guard lock(mutex);
    next = std::max(next, unit.number + 1);
    if (waiting.erase(unit.number) > 0 && !unit.hand_over(*unit.worker)) log_warning("rknn_output failed");
    if (!unit.released) unit.release(unit.as_read);
  }

  const int most_failures;
  Thread thread;
  int failures = 0;
  std::uint64_t count = 0;
  std::vector<GivenInput> given;
  std::vector<inferry_tensor> tensors;

  std::mutex mutex;
  std::uint64_t next = 0;
  std::map<std::uint64_t, Unit*> waiting;
};

using OutputThread = std::shared_ptr<Thread>;

int decode(const inferry_host* host, void* state, const inferry_input* input, const inferry_tensor* outputs,
           std::size_t count) {
  return guarded(host, [&] {
    auto* unit = static_cast<Unit*>(input->data);
    if (unit == nullptr) throw std::runtime_error("it reads only frames of its own; name no source");
    for (const inferry_tensor& output : std::span(outputs, count)) unit->outputs.push_back(in_nchw(output));
    unit->as_floats = Adapter::of(host).wishes.output_want_float;
    unit->worker = *static_cast<OutputThread*>(state);
    if (!unit->origin.finish(*unit, *unit->worker)) throw std::runtime_error("rknn_output failed");
  });
}

}  // namespace

inferry_source source_table(const char* name) {
  const auto open = [](const inferry_host* host, const char* /*argument*/, void** state) {
    return guarded(host, [&] { *state = new InputThread(host); });
  };
  const auto read = [](const inferry_host* host, void* state, inferry_input* input) {
    return guarded(host, [&] { return static_cast<InputThread*>(state)->read(host, *input); });
  };
  return {
      sizeof(inferry_source), INFERRY_FLOW_LOSSLESS, name, open, read, plugin::detail::close<InputThread>};
}

inferry_task task_table(const char* name) {
  const auto create = [](const inferry_host* host, void** state) {
    return guarded(host,
                   [&] { *state = new OutputThread(std::make_shared<Thread>(host, THREAD_TYPE_OUTPUT)); });
  };
  return {sizeof(inferry_task), name, create, nullptr, decode, plugin::detail::close<OutputThread>};
}

}  // namespace inferry::rknn_template
