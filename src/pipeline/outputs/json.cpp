#include "pipeline/outputs/json.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.h"
#include "inferry/pipeline.h"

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
    if (source.still > 0) entry["still"] = source.still;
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
  return json_line(std::move(json));
}

std::string Event::to_json() const {
  using namespace pipeline;
  Json json{{"event", kind == Kind::appeared ? "appeared" : "gone"}, {"id", id}};
  if (!result.detections.empty()) {
    json["label"] = result.detections[0].label;
    json["track"] = result.detections[0].track.value_or(0);
  }
  json["first_seen"] = rounded(first_seen, 3);
  json["best_seen"] = rounded(best_seen, 3);
  json["last_seen"] = rounded(last_seen, 3);
  if (!file.empty()) json["picture"] = file.string();
  if (!clip.empty()) json["clip"] = clip.string();
  std::string text = json_line(std::move(json));
  text.pop_back();  // The result's members follow in the same object.
  return text + ", " + result.to_json().substr(1);
}

}  // namespace inferry
