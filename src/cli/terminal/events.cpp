#include "cli/terminal/events.h"

#include <fmt/format.h>

#include "cli/terminal/console.h"
#include "cli/terminal/table.h"

namespace inferry::cli {

std::string as_line(const Event& event) {
  const Detection& object = event.result.detections.at(0);
  return printable(fmt::format("{}  {:.1f} s  {} #{} {}  {:.2f}  {}", event.result.source, event.result.time,
                               object.label, object.track.value_or(0),
                               event.kind == Event::Kind::appeared ? "appeared" : "has gone", object.score,
                               event.file.string())) +
         "\n";
}

}  // namespace inferry::cli
