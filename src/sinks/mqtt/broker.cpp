#include "sinks/mqtt/broker.h"

#include <mosquitto.h>

#include "core/error.h"
#include "core/text.h"
#include "io/files.h"

namespace inferry::pipeline {
namespace {

std::string topic_from(const std::string& text) {
  std::string topic = join(split(text, "/"), "/");
  if (topic.starts_with('$') || topic.size() > 1000 ||
      mosquitto_pub_topic_check(topic.c_str()) != MOSQ_ERR_SUCCESS ||
      mosquitto_validate_utf8(topic.c_str(), static_cast<int>(topic.size())) != MOSQ_ERR_SUCCESS) {
    fail_usage("its topics cannot start so; use a prefix of plain text, without +, # or $");
  }
  return topic;
}

}  // namespace

Broker::Broker(Url address) : url(std::move(address)), uses_tls(url.scheme == "mqtts") {
  if (url.port == 0) url.port = uses_tls ? 8883 : 1883;
  about(url.shown, [&] {
    prefix = topic_from(percent_decode(url.path.substr(0, url.path.find('?'))));
    if (prefix.empty()) prefix = "inferry";
    const std::map<std::string, std::string*> files{
        {"ca_file", &ca_file}, {"cert_file", &cert_file}, {"key_file", &key_file}};
    for (const auto& [key, value] : query_of(url.path)) {
      if (key == "home_assistant") {
        const std::optional<bool> is_on = parse_bool(value);
        if (is_on != false) discovery_prefix = is_on ? "homeassistant" : topic_from(value);
        continue;
      }
      if (!files.contains(key))  // It is not repeated, for it may be a token.
        fail_usage("it has an unknown option; there are home_assistant, ca_file, cert_file and key_file");
      if (!uses_tls) fail_usage("{} is for TLS; start the URL with mqtts://", key);
      if (read_file(value).find("-----BEGIN") == std::string::npos)
        fail_usage("{} is not in the PEM format; convert it with openssl", value);
      *files.at(key) = value;
    }
    if (cert_file.empty() != key_file.empty()) fail_usage("cert_file and key_file go together; give both");
  });
}

}  // namespace inferry::pipeline
