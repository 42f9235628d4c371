#include "pipeline/sinks/mqtt/home_assistant.h"

#include <fmt/format.h>

#include "core/digest.h"
#include "core/text.h"

namespace inferry::pipeline {
namespace {

/// Ids may hold only ASCII letters, digits, "_" and "-". Home Assistant stores them, so this must never
/// change.
std::string id_of(const std::string& topic) { return "inferry_" + digest_of(topic).substr(0, 16); }

Message announce(const Announced& source, const char* component, const std::string& name,
                 const std::string& topic, const std::string& keys) {
  const std::string id = id_of(topic);
  return {
      .topic = fmt::format("{}/{}/{}/config", source.broker.discovery_prefix, component, id),
      .payload = fmt::format(
          R"({{"name": {0}, "unique_id": "{1}", {2}, )"
          R"("availability": [{{"topic": {3}}}, {{"topic": {4}}}], "availability_mode": "all", )"
          R"("device": {{"identifiers": ["{5}"], "name": {6}, "manufacturer": "inferry", "sw_version": "{7}"}}, )"
          R"("origin": {{"name": "inferry", "sw_version": "{7}"}}}})",
          quote(name), id, keys, quote(source.broker.status_topic()), quote(source.topic + "/status"),
          id_of(source.topic), quote(source.name), INFERRY_VERSION)};
}

}  // namespace

Message announce_occupancy(const Announced& source, const std::string& label,
                           const std::string& state_topic) {
  return announce(source, "binary_sensor", label, state_topic,
                  R"("device_class": "occupancy", "state_topic": )" + quote(state_topic));
}

Message announce_snapshot(const Announced& source, const std::string& image_topic) {
  return announce(source, "image", "snapshot", image_topic,
                  R"("content_type": "image/jpeg", "image_topic": )" + quote(image_topic));
}

}  // namespace inferry::pipeline
