#include "pipeline/outputs/json.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.h"

namespace inferry::pipeline {
namespace {

/// The library would replace a broken character as a whole, and a name would then differ from that in
/// results.
void mend_strings(Json& json) {
  if (json.is_structured()) std::for_each(json.begin(), json.end(), mend_strings);
  if (!json.is_string()) return;
  std::string valid;
  for (std::string_view rest = json.get_ref<const std::string&>(); !rest.empty();)
    append_utf8(valid, pop_code_point(rest));
  json = std::move(valid);
}

Json json_of(const Connection& connection) {
  Json json{{"online", connection.online}, {"failures", connection.failures}};
  if (!connection.error.empty()) json["error"] = connection.error;
  return json;
}

}  // namespace

std::string json_line(Json json) {
  mend_strings(json);
  std::string line =
      json.dump(0, ' ', false, Json::error_handler_t::replace);  // It has a line for each member.
  for (std::size_t at = 0; (at = line.find(",\n", at)) != std::string::npos;) line[++at] = ' ';
  std::erase(line, '\n');
  return line;
}

double rounded(double value, int decimals) {
  return parse_number<double>(fmt::format("{:.{}f}", value, decimals)).value_or(value);
}

std::string_view name_of(Event::Kind kind) {
  constexpr std::array<std::string_view, 7> names{"appeared", "gone",       "crossed", "entered",
                                                  "left",     "overstayed", "crowded"};
  return names.at(static_cast<std::size_t>(kind));
}

void add_counts(const SourceStats& source, Json& json) {
  for (const auto& [name, counts] : source.lines)
    json["lines"][name] = {{"in", counts.in}, {"out", counts.out}};
  for (const auto& [name, counts] : source.zones)
    json["zones"][name] = {{"entered", counts.entered}, {"now", counts.now}};
}

Json json_of(const Event& event) {
  Json json{{"event", name_of(event.kind)}, {"id", event.id}};
  if (!event.result.detections.empty()) {
    json["label"] = event.result.detections[0].label;
    json["track"] = event.result.detections[0].track.value_or(0);
  }
  if (event.kind == Event::Kind::crossed) {
    json["line"] = event.line;
    json["direction"] = event.direction;
  }
  if (!event.zone.empty()) {
    json["zone"] = event.zone;
    if (event.kind == Event::Kind::left || event.kind == Event::Kind::overstayed)
      json["dwell"] = rounded(event.dwell, 3);
    json["occupancy"] = event.occupancy;
  }
  json["first_seen"] = rounded(event.first_seen, 3);
  json["best_seen"] = rounded(event.best_seen, 3);
  json["last_seen"] = rounded(event.last_seen, 3);
  if (!event.file.empty()) json["picture"] = event.file.string();
  if (!event.clip.empty()) json["clip"] = event.clip.string();
  return json;
}

}  // namespace inferry::pipeline

namespace inferry {

bool Stats::ok() const {
  return std::ranges::all_of(sources, [](const SourceStats& source) { return source.failed == 0; });
}

std::string Stats::to_json() const {
  using namespace pipeline;
  double processed = 0;
  for (const SourceStats& source : sources) processed += static_cast<double>(source.processed);
  Json json{{"seconds", rounded(seconds, 3)},
            {"fps", rounded(seconds > 0 ? processed / seconds : 0, 2)},
            {"workers", workers},
            {"threads", threads},
            {"cut_short", cut_short},
            {"hung_workers", hung_workers},
            {"sources", Json::array()},
            {"sinks", Json::array()}};
  for (const SourceStats& source : sources) {
    Json entry{{"source", source.source},
               {"read", source.read},
               {"processed", source.processed},
               {"dropped", source.dropped},
               {"failed", source.failed}};
    if (source.sampled > 0) entry["sampled"] = source.sampled;
    if (source.still > 0) entry["still"] = source.still;
    add_counts(source, entry);
    if (!source.error.empty()) entry["error"] = source.error;
    if (!source.decoder.empty()) entry["decoder"] = source.decoder;
    if (source.connection) entry["connection"] = json_of(*source.connection);
    json["sources"].push_back(std::move(entry));
  }
  for (const SinkStats& sink : sinks)
    json["sinks"].push_back({{"sink", sink.sink},
                             {"sent", sink.sent},
                             {"missed", sink.missed},
                             {"connection", json_of(sink.connection)}});
  if (requests.received > 0) {
    json["requests"] = {{"received", requests.received},     {"processed", requests.processed},
                        {"invalid", requests.invalid},       {"failed", requests.failed},
                        {"overloaded", requests.overloaded}, {"too_late", requests.too_late},
                        {"withdrawn", requests.withdrawn}};
  }
  return json_line(std::move(json));
}

std::string Event::to_json() const {
  std::string text = pipeline::json_line(pipeline::json_of(*this));
  text.pop_back();  // The result's members follow in the same object.
  return text + ", " + result.to_json().substr(1);
}

}  // namespace inferry
