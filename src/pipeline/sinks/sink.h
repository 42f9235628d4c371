#pragma once

#include "core/cpu_gate.h"
#include "core/plugin_host.h"
#include "pipeline/item.h"
#include "pipeline/sinks/claims.h"

namespace inferry::pipeline {

/// Where results go. Only the conductor calls it, and an exception ends the run.
class Sink {
 public:
  virtual ~Sink() = default;

  /// All sinks of the run are open.
  virtual void begin() {}
  virtual void write(const Result& result, const Item& item) = 0;

  /// Every sink may save an event's picture, before any is told of the event.
  virtual void illustrate(Event& /*event*/, const Route& /*route*/) {}
  virtual void tell(const Event& /*event*/, const Route& /*route*/) {}

  /// No further result is ready just now.
  virtual void flush() {}

  /// No further result will come by that route.
  virtual void end(const Route& /*route*/) {}

  /// The run is over. All sinks hear that before any must finish, which waits for no peer past `deadline`.
  virtual void wind_down(Clock::time_point /*deadline*/) {}
  virtual void finish() {}
};

using SinkPtr = std::unique_ptr<Sink>;

/// "-" is standard output.
SinkPtr open_json_lines(const fs::path& path);

/// Whether the path is a picture, a video or a folder.
bool is_media_sink(const std::string& path);
SinkPtr open_media(const std::string& path, Claims& claims, CpuGate* gate);

SinkPtr open_plugin_sink(std::unique_ptr<PluginHost> host, const inferry_sink& table,
                         const std::string& argument);
SinkPtr open_callback(std::function<void(const Result&)> callback);
SinkPtr open_callback(std::function<void(const Event&)> callback);

}  // namespace inferry::pipeline
