#include "sinks/mqtt/count_topics.h"

#include <utility>

#include "pipeline/stages/sink.h"
#include "sinks/common/slugs.h"

namespace inferry::pipeline {
namespace {

/// In the map's order, and all different.
template <class Numbers>
std::vector<std::string> topic_levels_of(const std::map<std::string, Numbers>& by_name) {
  std::vector<std::string> levels;
  for (const auto& [name, numbers] : by_name) levels.push_back(slug_of(name));
  name_apart(levels);
  return levels;
}

}  // namespace

void CountTopics::update(const Announced& source, const Counts& counts, Outbox& outbox) {
  SourceStats now;
  counts.copy_to(now);
  if (now.lines == posted_.lines && now.zones == posted_.zones) return;
  const bool has_discovery = !source.broker.discovery_prefix.empty();
  std::set<std::string> former = std::exchange(topics_, {});
  const auto post = [&](const std::string& below, const std::string& name, const char* key,
                        std::int64_t count) {
    const std::string topic = source.topic + below + "/" + key;
    topics_.insert(topic);
    if (former.erase(topic) == 0 && has_discovery)
      outbox.post(announce_count(source, name + " " + key, topic, std::string_view(key) != "now"));
    outbox.post({.topic = topic, .payload = std::to_string(count)});
  };
  const std::vector<std::string> line_levels = topic_levels_of(now.lines);
  for (auto level = line_levels.begin(); const auto& [name, line] : now.lines) {
    post("/lines/" + *level, name, "in", line.in);
    post("/lines/" + *level++, name, "out", line.out);
  }
  const std::vector<std::string> zone_levels = topic_levels_of(now.zones);
  for (auto level = zone_levels.begin(); const auto& [name, zone] : now.zones) {
    post("/zones/" + *level, name, "entered", zone.entered);
    post("/zones/" + *level++, name, "now", zone.now);
  }
  // A reload has taken these away. An empty message deletes a retained one, and with it the sensor.
  for (const std::string& topic : former) {
    if (has_discovery) outbox.post({.topic = announce_count(source, "", topic, false).topic});
    outbox.post({.topic = topic});
  }
  posted_ = std::move(now);
}

}  // namespace inferry::pipeline
