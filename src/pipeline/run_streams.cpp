// The dispatcher's care of the streams, from when they join a run until they have left it.
#include <algorithm>
#include <utility>

#include "core/error.h"
#include "core/log.h"
#include "pipeline/run.h"

namespace inferry::pipeline {
namespace {

/// Each holds a thread and a decoder. Live sources cannot wait for their turn, so they do not count.
constexpr std::size_t most_open_files = 64;

/// For a source that was told to stop. After that its stream leaves without it.
constexpr std::chrono::seconds patience_with_dismissed(2);

/// Where the stream's models would have its pictures left.
MemoryKind memory_for(const Stream& stream, const Models& models) {
  for (const std::size_t model : stream.plan.models) {
    if (models[model].reads_frames_in != MemoryKind::host) return models[model].reads_frames_in;
  }
  return MemoryKind::host;
}

}  // namespace

void Run::tend_streams() {
  read_inbox();
  tend_dismissed();
  for (Joiner& joiner : std::exchange(joining_, {})) {
    if (joiner.predecessor && !joiner.predecessor->has_left && !*stop_) {
      joining_.push_back(std::move(joiner));
      continue;
    }
    enter(joiner);
    // Else a name that comes and goes quickly would get one turn a round, and its streams would pile up.
    if (joiner.stream->dismissed) leave_if_done(*joiner.stream);
  }
  tend_readers();
}

void Run::read_inbox() {
  std::unique_lock lock(inbox_mutex_);
  Inbox news = std::exchange(inbox_, {});
  lock.unlock();
  std::ranges::move(news.joined, std::back_inserter(joining_));
  for (auto& [stream, setup] : news.retuned) {
    if (!stream->has_left) delivery_->retune(*stream, std::move(setup));
  }
  for (StreamPtr& stream : news.dismissed) {
    if (!std::exchange(stream->dismissed, Clock::now())) dismissed_.push_back(std::move(stream));
  }
}

/// The sinks hear of one that had to wait for its predecessor only now, when nobody is left to throw to.
void Run::enter(const Joiner& joiner) {
  const StreamPtr& stream = joiner.stream;
  try {
    if (joiner.predecessor) stream->count_on_from(joiner.predecessor->counts);
    if (!stream->has_entered && !stream->removed && !*stop_ && delivery_->add({stream}))
      scheduler_->resume(*stream->queue);
  } catch (const Error& error) {
    log::error("{}", error.what());
    scheduler_->count_failure(stream->counters(), error.what());
  }
  if (stream->has_entered) return follow(stream);
  scheduler_->refuse(*stream->queue);
  if (!*stop_ && !std::exchange(stream->dismissed, Clock::now())) dismissed_.push_back(stream);
}

void Run::follow(const StreamPtr& stream) {
  has_feeds_ |= stream->is_feed();
  if (stream->is_feed() || stream->plan.is_camera) watched_.push_back(stream);
  if (stream->is_feed()) return;
  const auto first_file =
      std::ranges::partition_point(unread_, [](const StreamPtr& other) { return !other->plan.is_recorded; });
  unread_.insert(stream->plan.is_recorded ? unread_.end() : first_file, stream);
}

void Run::start_reader(const StreamPtr& stream) {
  const media::Decoding decoding{
      .gate = gate(),
      .decoder = stream->plan.options.decoder,
      .on_choice = std::bind_front(&ConnectionState::note_decoder, &stream->connection),
      .packets = stream->packets,
      .memory = memory_for(*stream, models_)};
  const SourceContext context{stream->plan.input_kind, decoding,           &stream->stop,
                              &stream->connection,     &stream->heartbeat, liveness_->is_live()};
  stream->has_reader = true;
  readers_.push_back({stream, RunThread(shared_from_this(), [stream, context] { stream->read(context); })});
}

void Run::tend_readers() {
  std::erase_if(readers_, [&](Reader& reader) {
    if (reader.stream->has_reader) return false;
    reader.thread.thread.join();
    leave(*reader.stream);
    open_files_ -= reader.stream->plan.is_recorded ? 1 : 0;
    expected_of_ended_ += reader.stream->expected;
    return true;
  });
  for (; !unread_.empty(); unread_.pop_front()) {
    const StreamPtr& stream = unread_.front();
    if (*stop_ || stream->stop) {
      stream->close();
      continue;
    }
    if (open_files_ >= most_open_files && stream->plan.is_recorded) break;
    open_files_ += stream->plan.is_recorded ? 1 : 0;
    start_reader(stream);
  }
}

void Run::leave_if_done(Stream& stream) {
  if (stream.has_reader && Clock::now() < *stream.dismissed + patience_with_dismissed) return;
  if (stream.removed) scheduler_->refuse(*stream.queue);
  if (scheduler_->is_retired(*stream.queue)) leave(stream);
}

void Run::tend_dismissed() {
  std::erase_if(dismissed_, [&](const StreamPtr& stream) {
    if (std::ranges::count(joining_, stream, &Joiner::stream) == 0) leave_if_done(*stream);
    return stream->has_left.load();
  });
}

void Run::tend_watched() {
  std::erase_if(watched_, [&](const StreamPtr& stream) {
    if (stream->is_feed() && scheduler_->is_retired(*stream->queue)) leave(*stream);
    if (!stream->has_left && stream->is_camera()) delivery_->notice_outage(*stream);
    return stream->has_left.load();
  });
}

void Run::leave(Stream& stream) {
  if (stream.has_left) return;
  stream.done = true;
  if (stream.has_entered) delivery_->end(stream);
  has_left_unfinished_ |= stream.is_unfinished();
  has_had_recording_ |= !stream.is_live();
  stream.let_go();
  stream.has_left = true;
  roster_->strike(stream);
}

void Run::report_progress(bool finished) {
  // Only the sources that are being read are looked at, since the others may be very many.
  std::int64_t total = expected_of_ended_;
  bool known = unread_.empty() && !has_feeds_ && !options_.until_stopped;
  for (const Reader& reader : readers_) {
    total += reader.stream->expected;
    known &= reader.stream->expected > 0 || reader.stream->done;
  }
  const std::int64_t done = scheduler_->counted();
  if (done == 0 && first_streams_.empty()) return;
  log::progress({"run", "frames", static_cast<double>(done),
                 known ? static_cast<double>(std::max(total, done)) : 0, finished});
}

}  // namespace inferry::pipeline
