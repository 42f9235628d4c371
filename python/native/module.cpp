// The module itself: errors, the log, devices, and leaving the interpreter in one piece.
#include <nanobind/stl/tuple.h>
#include <unistd.h>

#include <cstdlib>
#include <mutex>
#include <utility>

#include "../../src/core/threads/halt.h"
#include "binding.h"
#include "inferry/extensions.h"

namespace inferry::python {
namespace {

struct Call {
  pthread_t thread = pthread_self();
  pid_t process = getpid();  // A forked child inherits the list, but not the threads.

  bool operator==(const Call&) const = default;
};

/// Those in the library, or on their way back. The GIL guards the list, and it is never destroyed.
std::vector<Call>& calls = *new std::vector<Call>;

/// A call that Ctrl-C left behind would crash once the runtimes' static objects are destroyed.
void halt_calls() {
  std::vector<halt::Thread> threads;
  for (const Call& call : calls) {
    if (call.process == getpid()) threads.push_back({call.thread});
  }
  halt::finish_or_halt(std::move(threads), std::chrono::seconds(2));
}

void bind_log(nb::module_& module) {
  constexpr std::size_t most_waiting = 10'000;
  // Never destroyed: runtimes log while the process exits.
  static auto& mutex = *new std::mutex;
  static auto& waiting = *new std::vector<std::tuple<int, std::string, std::string>>;
  set_log_callback([](const LogMessage& message) {
    const std::lock_guard lock(mutex);
    if (waiting.size() < most_waiting)
      waiting.emplace_back(static_cast<int>(message.level), message.origin, message.text);
  });
  module.def("take_log", [] {
    const std::lock_guard lock(mutex);
    return std::exchange(waiting, {});
  });
  module.def("set_log_level", [](int level) { set_log_level(static_cast<LogLevel>(level)); });
}

template <class Exception>
void translate_to(const char* name) {
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* type) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Exception& error) {
          PyErr_SetObject(static_cast<PyObject*>(type), nb::cast(std::string(error.what())).ptr());
        }
      },
      nb::object(nb::module_::import_("inferry._errors").attr(name)).release().ptr());
}

nb::list as_strings(std::span<const std::string_view> words) {
  nb::list all;
  for (const std::string_view word : words) all.append(nb::str(word.data(), word.size()));
  return all;
}

nb::list runtime_list() {
  nb::list all;
  for (const RuntimeStatus& runtime : without_gil(runtimes)) {
    nb::list devices;
    for (const DeviceStatus& device : runtime.devices) {
      devices.append(python_class("Device")("name"_a = device.name, "description"_a = device.description,
                                            "usable"_a = device.usable, "problem"_a = device.problem));
    }
    all.append(python_class("Runtime")("name"_a = runtime.name, "version"_a = runtime.version,
                                       "usable"_a = runtime.usable, "problem"_a = runtime.problem,
                                       "devices"_a = devices));
  }
  return all;
}

}  // namespace

GilReleased::GilReleased() : state_((calls.emplace_back(), PyEval_SaveThread())) {}

GilReleased::~GilReleased() {
  try {
    PyEval_RestoreThread(state_);
  } catch (...) {
    // Before 3.14, an interpreter that is shutting down unwinds the thread, which would end in abort().
    while (true) pause();
  }
  std::erase(calls, Call{});
}

}  // namespace inferry::python

NB_MODULE(_native, module) {
  using namespace inferry::python;
  nb::set_leak_warnings(false);                // A daemon thread may hold a model to the end.
  Py_AtExit([] { std::atexit(halt_calls); });  // Set up last, it runs before any runtime's destructors.
  translate_to<inferry::Error>("Error");
  translate_to<inferry::UsageError>("UsageError");  // The last is tried first.

  module.attr("version") = std::string(inferry::version());
  module.attr("picture_extensions") = as_strings(inferry::detail::picture_extensions);
  module.attr("video_extensions") = as_strings(inferry::detail::video_extensions);
  module.def("without_secrets", [](const std::string& url) { return inferry::without_secrets(url); });
  module.def("runtimes", runtime_list);
  bind_log(module);
  bind_data(module);
  bind_model(module);
  bind_pipeline(module);
}
