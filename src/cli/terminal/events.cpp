#include "cli/terminal/events.h"

#include <fmt/format.h>

#include "cli/terminal/console.h"

namespace inferry::cli {
namespace {

std::string what_happened(const Event& event) {
  switch (event.kind) {
    case Event::Kind::appeared: return "appeared";
    case Event::Kind::gone: return "has gone";
    case Event::Kind::crossed: return fmt::format("crossed {}, {}", event.line, event.direction);
    case Event::Kind::entered: return fmt::format("entered {}, {} there", event.zone, event.occupancy);
    case Event::Kind::left: return fmt::format("left {} after {:.1f} s", event.zone, event.dwell);
    case Event::Kind::overstayed: return fmt::format("has been in {} for {:.1f} s", event.zone, event.dwell);
    case Event::Kind::crowded: return fmt::format("makes {} crowded, {} there", event.zone, event.occupancy);
  }
  return {};
}

}  // namespace

std::string as_line(const Event& event) {
  std::string line = what_happened(event);
  if (!event.result.detections.empty()) {
    const Detection& object = event.result.detections[0];
    line = fmt::format("{} #{} {}  {:.2f}", object.label, object.track.value_or(0), line, object.score);
  }
  for (const std::filesystem::path& file : {event.file, event.clip}) {
    if (!file.empty()) line += "  " + file.string();
  }
  return printable(fmt::format("{}  {:.1f} s  {}", event.result.source, event.result.time, line)) + "\n";
}

std::vector<std::string> counts_summary(const Stats& stats) {
  std::vector<std::string> lines;
  for (const SourceStats& source : stats.sources) {
    for (const auto& [name, counts] : source.lines)
      lines.push_back(fmt::format("{}: line {}: {} in, {} out", source.source, name, counts.in, counts.out));
    for (const auto& [name, counts] : source.zones)
      lines.push_back(
          fmt::format("{}: zone {}: {} entered, {} now", source.source, name, counts.entered, counts.now));
  }
  return lines;
}

}  // namespace inferry::cli
