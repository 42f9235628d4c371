// Posts each event, or each result, as JSON; docs/reference/outputs.md has the rules.
#include "sinks/common/sender_thread.h"
#include "sinks/webhook/poster.h"

namespace inferry::pipeline {
namespace {

class WebhookSink : public Sink {
 public:
  WebhookSink(const Location& sink, const SinkContext& context) : WebhookSink(Webhook(sink.text), context) {}
  ~WebhookSink() override {
    poster_->abandon();
    sender_.has_ended_by(Clock::now() + std::chrono::milliseconds(100));
  }

  /// Files wait for a server that is slow, and through a short outage.
  bool is_full(const StreamInfo& /*stream*/) const override {
    return poster_->is_half_full() && (connection_->status().online || connection_->seconds_unchanged() < 5);
  }

  void write(const Result& result, const Origin& origin) override {
    if (!origin.stream.options().events) poster_->post(Message::Kind::result, result.to_json());
  }
  void write_event(const PendingEvent& pending, const StreamInfo& /*stream*/) override {
    poster_->post(Message::Kind::event, pending.event.to_json());
  }

  void wind_down(const RunEnd& /*end*/) override { poster_->close(); }
  void finish(const RunEnd& run_end) override {
    sender_.wait_for_rest(*connection_, run_end);
    poster_->abandon();
  }

 private:
  WebhookSink(const Webhook& webhook, const SinkContext& context)
      : connection_(context.add_connection(webhook.url.shown, ConnectionState::network)),
        poster_(std::make_shared<Poster>(webhook, connection_)),
        sender_([poster = poster_] { poster->run(); }) {}

  const std::shared_ptr<ConnectionState> connection_;
  const std::shared_ptr<Poster> poster_;
  SenderThread sender_;
};

bool is_webhook(const Location& sink, const Models& /*models*/) {
  return scheme_of(sink.text) == "http" || scheme_of(sink.text) == "https";
}

}  // namespace

SinkFactory webhook_sink() {
  return {.rank = Rank::url,
          .forms = "http, https",
          .accepts = is_webhook,
          .check = [](const Location& sink, const SinkContext&) { const Webhook checked(sink.text); },
          .open = make_sink<WebhookSink>,
          .queue = std::nullopt};
}

}  // namespace inferry::pipeline
