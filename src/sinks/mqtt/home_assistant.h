// The retained messages by which Home Assistant's MQTT integration discovers entities.
#pragma once

#include "sinks/mqtt/broker.h"
#include "sinks/mqtt/outbox.h"

namespace inferry::pipeline {

/// A source, which Home Assistant shows as a device.
struct Announced {
  const Broker& broker;
  const std::string& name;
  const std::string& topic;  ///< Below which its messages are.
};

Message announce_occupancy(const Announced& source, const std::string& label, const std::string& state_topic);
Message announce_snapshot(const Announced& source, const std::string& image_topic);

/// Home Assistant keeps statistics of a total's increase, and of another number's value.
Message announce_count(const Announced& source, const std::string& name, const std::string& state_topic,
                       bool is_total);

}  // namespace inferry::pipeline
