#include "sinks/mqtt/home_assistant.h"

#include <fmt/format.h>

#include "core/digest.h"
#include "pipeline/outputs/json.h"

namespace inferry::pipeline {
namespace {

/// Ids may hold only ASCII letters, digits, "_" and "-". Home Assistant stores them, so this must never
/// change.
std::string unique_id(const std::string& topic) { return "inferry_" + digest_of(topic).substr(0, 16); }

Message announce(const Announced& source, const char* component, const std::string& name,
                 const std::string& topic, const Json& keys) {
  const std::string id = unique_id(topic);
  Json config{{"name", name}, {"unique_id", id}};
  config.update(keys);
  for (const std::string& status : {source.broker.status_topic(), source.topic + "/status"})
    config["availability"].push_back(Json{{"topic", status}});
  config["availability_mode"] = "all";
  config["device"] = {{"identifiers", Json::array({unique_id(source.topic)})},
                      {"name", source.name},
                      {"manufacturer", "inferry"},
                      {"sw_version", INFERRY_VERSION}};
  config["origin"] = {{"name", "inferry"}, {"sw_version", INFERRY_VERSION}};
  return {.topic = fmt::format("{}/{}/{}/config", source.broker.discovery_prefix, component, id),
          .payload = json_line(std::move(config))};
}

}  // namespace

Message announce_occupancy(const Announced& source, const std::string& label,
                           const std::string& state_topic) {
  return announce(source, "binary_sensor", label, state_topic,
                  {{"device_class", "occupancy"}, {"state_topic", state_topic}});
}

Message announce_count(const Announced& source, const std::string& name, const std::string& state_topic,
                       bool is_total) {
  return announce(source, "sensor", name, state_topic,
                  {{"state_class", is_total ? "total_increasing" : "measurement"},
                   {"icon", "mdi:counter"},
                   {"state_topic", state_topic}});
}

Message announce_snapshot(const Announced& source, const std::string& image_topic) {
  return announce(source, "image", "snapshot", image_topic,
                  {{"content_type", "image/jpeg"}, {"image_topic", image_topic}});
}

}  // namespace inferry::pipeline
