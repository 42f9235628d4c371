#include "media/rtsp/rtsp.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <list>
#include <utility>

#include "media/drawing/annotate.h"
#include "media/video_size.h"
#include "sinks/common/preview.h"
#include "sinks/common/sender_thread.h"
#include "sinks/common/slugs.h"

namespace inferry::pipeline {
namespace {

/// One source's stream: a few pictures wait for a thread that draws, encodes and sends them.
class Publication {
 public:
  Publication(Url url, std::shared_ptr<ConnectionState> connection)
      : url_(std::move(url)), connection_(std::move(connection)) {}

  const ConnectionState& connection() const { return *connection_; }

  /// Whether a file should wait. It does not for a server that has failed.
  bool is_full() {
    const Connection status = connection_->status();
    const std::lock_guard lock(mutex_);
    return waiting_.size() == most_waiting && (status.online || status.failures == 0);
  }

  void offer(Result overlay) {
    const std::lock_guard lock(mutex_);
    if (waiting_.size() == most_waiting) {
      waiting_.pop_front();
      ++connection_->missed;
    }
    waiting_.push_back(std::move(overlay));
    changed_.notify_one();
  }

  /// What waits is still sent.
  void close() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    changed_.notify_one();
  }

  void abandon() {
    close();
    const std::lock_guard lock(mutex_);
    stop_ = true;
    connection_->missed += std::ssize(waiting_) + (std::exchange(is_sending_, false) ? 1 : 0);
    waiting_.clear();
  }

  void run() {
    while (const std::optional<Result> overlay = take()) {
      const bool was_sent = Clock::now() >= next_attempt_ && send(*overlay);
      const std::lock_guard lock(mutex_);
      if (std::exchange(is_sending_, false)) ++(was_sent ? connection_->sent : connection_->missed);
    }
    writer_.reset();
  }

 private:
  static constexpr std::size_t most_waiting = 4;

  std::optional<Result> take() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return closed_ || !waiting_.empty(); });
    if (waiting_.empty()) return std::nullopt;
    Result first = std::move(waiting_.front());
    waiting_.pop_front();
    is_sending_ = true;
    return first;
  }

  bool send(const Result& overlay) {
    const Size size = media::video_size_for(annotated_size(overlay));
    try {
      if (size != std::exchange(size_, size)) writer_.reset();  // A server takes one publisher at a time.
      if (!writer_) writer_ = media::publish(url_, size, &stop_);
      Frame rgb = annotated(overlay, size);
      rgb.time = overlay.time;
      writer_->write(rgb);
      connection_->up();
      return true;
    } catch (const std::exception& error) {
      writer_.reset();
      const double lasted = connection_->seconds_online();
      next_attempt_ = Clock::now() + backoff_.next(lasted);
      if (!stop_) connection_->down(error.what());
      return false;
    }
  }

  const Url url_;
  const std::shared_ptr<ConnectionState> connection_;
  std::atomic<bool> stop_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Result> waiting_;
  bool is_sending_ = false;
  bool closed_ = false;

  // The thread's.
  std::unique_ptr<media::VideoWriter> writer_;
  Size size_;
  Backoff backoff_;
  Clock::time_point next_attempt_;
};

/// The URL with one more level at the end of its path.
Url below(Url url, const std::string& slug) {
  std::string level = percent_encode(slug);
  std::erase(level, '%');  // Servers take only ASCII names.
  for (std::string* text : {&url.path, &url.shown}) {
    const std::size_t end = std::min(text->find('?'), text->size());
    text->insert(end, (end > 0 && (*text)[end - 1] == '/' ? "" : "/") + level);
  }
  return url;
}

class RtspSink : public Sink {
 public:
  RtspSink(const Location& sink, const SinkContext& context) : url_(parse_url(sink.text)), context_(context) {
    const std::string path = url_.path.substr(0, url_.path.find('?'));
    const bool is_folder = path.empty() || path.ends_with('/') || context.streams.size() != 1;
    const auto slugs = slugs_of(context.streams);
    if (!is_folder) sole_name_ = context.streams[0]->name();
    for (const StreamInfo* stream : context.streams) publish(*stream, is_folder ? slugs.at(stream) : "");
  }
  ~RtspSink() override {
    end_all();
    for (Output& output : ended_) output.publication->abandon();
    const Clock::time_point deadline = Clock::now() + std::chrono::milliseconds(150);
    for (Output& output : ended_) {
      if (output.sender) output.sender->has_ended_by(deadline);
    }
  }

  void add(const StreamInfo& stream) override {
    const auto is_taken = [&](const std::string& slug) {
      return std::ranges::any_of(outputs_, [&](const auto& other) { return other.second->slug == slug; });
    };
    const std::string base = slug_of(stream.name());
    std::string slug = stream.name() == sole_name_ ? "" : base;
    for (int number = 2; is_taken(slug); ++number) slug = base + "-" + std::to_string(number);
    publish(stream, slug);
  }

  bool is_full(const StreamInfo& stream) const override {
    return outputs_.at(&stream)->publication->is_full();
  }

  void write(const Result& result, const Origin& origin) override {
    std::optional<Result> overlay = overlay_of(result, origin);
    if (!overlay) return;
    Output& output = *outputs_.at(&origin.stream);
    if (!output.sender) output.sender.emplace([publication = output.publication] { publication->run(); });
    output.publication->offer(std::move(*overlay));
  }

  void end(const StreamInfo& stream) override {
    ended_.remove_if(
        [](const Output& output) { return !output.sender || output.sender->has_ended_by(Clock::now()); });
    const auto output = outputs_.extract(&stream).mapped();
    output->publication->close();
    ended_.splice(ended_.end(), open_, output);
  }

  void wind_down(const RunEnd& /*end*/) override { end_all(); }

  void finish(const RunEnd& run_end) override {
    for (Output& output : ended_) {
      if (output.sender) output.sender->wait_for_rest(output.publication->connection(), run_end);
      output.publication->abandon();
    }
  }

 private:
  struct Output {
    std::string slug;  ///< Empty for the URL itself.
    std::shared_ptr<Publication> publication;
    std::optional<SenderThread> sender;
  };

  void publish(const StreamInfo& stream, const std::string& slug) {
    const Url own = slug.empty() ? url_ : below(url_, slug);
    std::shared_ptr<ConnectionState>& connection = connections_[slug];
    if (!connection) connection = context_.add_connection(own.shown, ConnectionState::network);
    const auto output = outputs_[&stream] = open_.emplace(open_.end());
    output->slug = slug;
    output->publication = std::make_shared<Publication>(own, connection);
  }

  void end_all() {
    for (Output& output : open_) output.publication->close();
    ended_.splice(ended_.end(), open_);
  }

  const Url url_;
  const SinkContext& context_;
  std::optional<std::string> sole_name_;  // Of the run's one source at the start, which has the URL itself.
  std::list<Output> open_;
  std::list<Output> ended_;  // They may still be sending.
  std::map<const StreamInfo*, std::list<Output>::iterator> outputs_;
  std::map<std::string, std::shared_ptr<ConnectionState>> connections_;  // By slug, for one that comes back.
};

bool is_rtsp(const Location& sink, const Models& /*models*/) {
  return scheme_of(sink.text) == "rtsp" || scheme_of(sink.text) == "rtsps";
}

void check_rtsp(const Location& sink, const SinkContext& /*context*/) {
  media::check_publishing(parse_url(sink.text));
}

}  // namespace

SinkFactory rtsp_sink() {
  return {.rank = Rank::url,
          .forms = "rtsp, rtsps",
          .accepts = is_rtsp,
          .check = check_rtsp,
          .open = make_sink<RtspSink>,
          .queue = std::nullopt,
          .only_draws = true};
}

}  // namespace inferry::pipeline
