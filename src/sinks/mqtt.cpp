// Which message goes under which topic; docs/reference/outputs.md lists them.
#include "core/error.h"
#include "core/log.h"
#include "pipeline/outputs/json.h"
#include "sinks/common/preview.h"
#include "sinks/common/sender_thread.h"
#include "sinks/common/slugs.h"
#include "sinks/mqtt/client.h"
#include "sinks/mqtt/count_topics.h"
#include "sinks/mqtt/home_assistant.h"

namespace inferry::pipeline {
namespace {

class MqttSink : public Sink {
 public:
  MqttSink(const Location& sink, const SinkContext& context)
      : broker_(parse_url(sink.text)),
        connection_(context.add_connection(broker_.url.shown, ConnectionState::network)),
        client_(std::make_shared<MqttClient>(broker_, connection_)) {
    const auto slugs = slugs_of(context.streams);
    for (const StreamInfo* stream : context.streams) open_channel(*stream, slugs.at(stream));
    post_statuses();
    sender_.emplace([client = client_] { client->run(); });
  }
  ~MqttSink() override {
    client_->abandon();
    sender_->has_ended_by(Clock::now() + std::chrono::milliseconds(50));
  }

  bool needs_event_pictures() const override { return true; }

  /// Files wait for a broker that is slow, and through a short outage.
  bool is_full(const StreamInfo& /*stream*/) const override {
    constexpr double short_outage = 5;
    return client_->outbox().is_half_full() &&
           (connection_->status().online || connection_->seconds_unchanged() < short_outage);
  }

  /// One that takes the name of a source that has left also takes its topics.
  void add(const StreamInfo& stream) override {
    const std::string base = slug_of(stream.name());
    std::string slug = base;
    for (int number = 2; slugs_.contains(slug); ++number) slug = fmt::format("{}-{}", base, number);
    open_channel(stream, slug);
  }

  void end(const StreamInfo& stream) override {
    const auto ended = channels_.extract(&stream);
    if (!ended) return;
    post_status(stream, ended.mapped(), false);
    slugs_.erase(ended.mapped().slug);
  }

  void write(const Result& result, const Origin& origin) override {
    if (!origin.stream.options().events)
      post({Message::Kind::result, channels_.at(&origin.stream).topic + "/results", result.to_json()});
  }

  void write_event(const PendingEvent& pending, const StreamInfo& stream) override {
    Channel& channel = channels_.at(&stream);
    if (pending.snapshot) {
      post({.topic = channel.topic + "/snapshot",
            .picture = [pending] { return preview_jpeg(pending.with_picture().result); }});
    }
    if (pending.event.kind == Event::Kind::appeared) count(channel, pending.appeared_as, 1);
    if (pending.event.kind == Event::Kind::gone) count(channel, pending.appeared_as, -1);
    post_counts(stream, channel);
    post({Message::Kind::event, channel.topic + "/events", pending.event.to_json()});
  }

  void alert(const StreamInfo& stream, const std::string& error) override {
    post({Message::Kind::event, channels_.at(&stream).topic + "/errors",
          json_line({{"source", stream.name()}, {"error", error}})});
  }

  void flush() override {
    if (seconds_since(last_statuses_) > 0.1) post_statuses();
  }

  void wind_down(const RunEnd& /*end*/) override {
    for (auto& [stream, channel] : channels_) post_status(*stream, channel, false);
    client_->close();
  }

  void finish(const RunEnd& run_end) override {
    sender_->wait_for_rest(*connection_, run_end);
    client_->abandon();
  }

 private:
  struct Channel {
    std::string name{};
    std::string slug{};
    std::string topic{};
    std::map<std::string, int> present{};  ///< By topic, which labels that differ in punctuation share.
    CountTopics counts{};
  };

  void post(Message message) { client_->outbox().post(std::move(message)); }
  bool has_discovery() const { return !broker_.discovery_prefix.empty(); }

  void open_channel(const StreamInfo& stream, const std::string& slug) {
    slugs_.insert(slug);
    Channel& channel = channels_[&stream] = {stream.name(), slug, broker_.prefix + "/" + slug};
    if (stream.options().events) introduce(channel, stream.labels);
  }

  /// Each class starts as absent, which also clears what a run that crashed has left at the broker.
  void introduce(Channel& channel, const std::vector<std::string>& labels) {
    constexpr std::size_t many = 20;
    for (const std::string& label : labels) count(channel, label, 0);
    if (!has_discovery()) return;
    post(announce_snapshot({broker_, channel.name, channel.topic}, channel.topic + "/snapshot"));
    if (labels.size() > many) {
      log::info("{}: Home Assistant gets a sensor for each of {} classes; choose some with `classes`",
                channel.name, labels.size());
    }
  }

  void count(Channel& channel, const std::string& label, int change) {
    const std::string topic = channel.topic + "/occupancy/" + slug_of(label);
    const auto [entry, is_new] = channel.present.try_emplace(topic, 0);
    if (is_new && has_discovery())
      post(announce_occupancy({broker_, channel.name, channel.topic}, label, topic));
    entry->second += change;
    post({.topic = topic, .payload = entry->second > 0 ? "ON" : "OFF"});
  }

  void post_counts(const StreamInfo& stream, Channel& channel) {
    channel.counts.update({broker_, channel.name, channel.topic}, stream.counts, client_->outbox());
  }

  void post_status(const StreamInfo& stream, Channel& channel, bool is_online) {
    post_counts(stream, channel);
    post({.topic = channel.topic + "/status", .payload = is_online ? "online" : "offline"});
  }

  void post_statuses() {
    last_statuses_ = Clock::now();
    for (auto& [stream, channel] : channels_) post_status(*stream, channel, stream->state() == "online");
  }

  const Broker broker_;
  const std::shared_ptr<ConnectionState> connection_;
  const std::shared_ptr<MqttClient> client_;
  std::map<const StreamInfo*, Channel> channels_;
  std::set<std::string> slugs_;  // Those of the channels.
  Clock::time_point last_statuses_;
  std::optional<SenderThread> sender_;
};

bool is_mqtt(const Location& sink, const Models& /*models*/) {
  return scheme_of(sink.text) == "mqtt" || scheme_of(sink.text) == "mqtts";
}

void check_mqtt(const Location& sink, const SinkContext& context) {
  const Broker broker(parse_url(sink.text));
  const auto has_sensors = [](const StreamInfo* stream) {
    const SourceOptions& options = stream->options();
    return options.events || !options.lines.empty() || !options.zones.empty();
  };
  const bool may_get_more = context.options.until_stopped || context.options.reload;
  if (!broker.discovery_prefix.empty() && !may_get_more && std::ranges::none_of(context.streams, has_sensors))
    fail_usage("{}: Home Assistant's sensors follow events, lines and zones; give --events, --line or --zone",
               broker.url.shown);
}

}  // namespace

SinkFactory mqtt_sink() {
  return {.rank = Rank::url,
          .forms = "mqtt, mqtts",
          .accepts = is_mqtt,
          .check = check_mqtt,
          .open = make_sink<MqttSink>,
          .queue = std::nullopt};
}

}  // namespace inferry::pipeline
