#include "sinks/clips/clip_recorder.h"

#include <algorithm>
#include <utility>

#include "core/log.h"

namespace inferry::pipeline {
namespace {

constexpr std::size_t most_live_bytes = std::size_t{64} << 20U;
constexpr std::size_t most_file_bytes = std::size_t{256} << 20U;  // A file is read ahead of its results.
constexpr std::size_t most_unwritten_clips = 64;

// In seconds.
constexpr double most_latency = 5;  // From a camera's picture to its events.
constexpr double leeway = 1;
constexpr double silence = 2;

}  // namespace

void ClipRecorder::store(media::Packet packet) {
  if (has_ended_) return;
  if (track_ && track_ != packet.track && track_->format != packet.track->format) ++format_changes_;
  track_ = packet.track;
  added_ = Clock::now();
  double time = (stream_.is_camera() ? packet.time - most_latency : progress_) - limits_.lead;
  std::int64_t number = buffer_.end();
  for (const Clip& clip : clips_) {
    if (!clip.next) time = std::min(time, clip.window.start);
    number = std::min(number, clip.next.value_or(number));
  }
  buffer_.add(std::move(packet));
  buffer_.trim(time, number);
}

void ClipRecorder::add(media::Packet packet) {
  std::unique_lock lock(mutex_);
  if (uses_pictures_) return;
  store(std::move(packet));
  if (buffer_.limit_to(stream_.is_live() ? most_live_bytes : most_file_bytes)) return;
  use_pictures();
  lock.unlock();
  log::warning(
      "{}: its key frames are too far apart to cut clips from, so these are encoded; give it one every few "
      "seconds",
      stream_.name());
}

void ClipRecorder::add_encoded(media::Packet packet) {
  const std::lock_guard lock(mutex_);
  store(std::move(packet));
  buffer_.limit_to(most_live_bytes);
}

void ClipRecorder::use_pictures() {
  if (std::exchange(uses_pictures_, true)) return;
  buffer_.clear();
  if (std::exchange(track_, nullptr)) ++format_changes_;
}

void ClipRecorder::give_up() {
  const std::lock_guard lock(mutex_);
  use_pictures();
}

bool ClipRecorder::needs_pictures() {
  const std::lock_guard lock(mutex_);
  if (!track_) use_pictures();
  return uses_pictures_;
}

void ClipRecorder::advance(double time, Size stored) {
  const std::lock_guard lock(mutex_);
  progress_ = time;
  stored_ = stored;
  advanced_ = Clock::now();
}

/// A live source's time goes on while it is silent.
double ClipRecorder::now() const {
  if (stream_.is_camera()) return seconds_of(Clock::now());
  return progress_ + (stream_.is_live() ? seconds_since(advanced_) : 0);
}

bool ClipRecorder::can_extend(const Clip& clip, const Window& window) const {
  return window.start <= clip.window.end && window.moment >= clip.window.start &&
         clip.format_changes == format_changes_ &&
         (window.end <= clip.window.end ||
          (window.end - clip.window.start <= limits_.longest && clip.bytes < limits_.largest));
}

fs::path ClipRecorder::plan(const Window& window, const std::function<fs::path()>& name) {
  std::unique_lock lock(mutex_);
  if (!clips_.empty() && can_extend(clips_.back(), window)) {
    Clip& clip = clips_.back();
    clip.window.end = std::max(clip.window.end, window.end);
    return clip.file;
  }
  const bool is_past = !buffer_.empty() && buffer_[buffer_.first()].time > window.end;
  if (is_past || has_ended_ || clips_.size() == most_unwritten_clips) return {};
  lock.unlock();
  const fs::path file = name();
  lock.lock();
  return clips_.emplace_back(Clip{file, window, format_changes_}).file;
}

ClipRecorder::Cut ClipRecorder::cut(Clip& clip, bool is_last) {
  const Window& window = clip.window;
  const bool is_silent = stream_.is_live() && now() > window.end && seconds_since(added_) > silence;
  const bool may_grow = &clip == &clips_.back() && now() <= window.end + limits_.lead;
  Cut part{.file = clip.file, .stored = stored_, .is_last = is_last || (is_silent && !may_grow)};
  if (!clip.next) {
    // An encoder may not have come so far yet.
    const bool is_due = !buffer_.empty() && (is_silent || buffer_[buffer_.end() - 1].time >= window.start);
    if (!is_due && !part.is_last) return part;
    clip.next = buffer_.key_for(window.start, window.moment + 1e-3);
  }
  std::int64_t& next = *clip.next;
  part.has_hole = next < buffer_.first() && !(clip.latest && clip.latest->time >= window.end);
  for (next = std::max(next, buffer_.first()); next < buffer_.end(); ++next) {
    const media::Packet& packet = buffer_[next];
    const auto& latest = clip.latest;
    const bool is_other =
        latest && latest->track != packet.track && latest->track->format != packet.track->format;
    const bool is_beyond = packet.time > window.end + leeway || (latest && latest->time >= window.end);
    if (is_other || (is_beyond && !packet.is_reordered)) {
      part.next = packet;
      part.is_last |= is_other || !may_grow;
      break;
    }
    if (!packet.is_reordered) clip.latest = packet;
    clip.bytes += packet.bytes->size();
    part.packets.push_back(packet);
  }
  const bool is_paused = part.next || is_silent;
  part.pauses = is_paused && (!clip.is_paused || !part.packets.empty());
  clip.is_paused = is_paused;
  return part;
}

std::vector<ClipRecorder::Cut> ClipRecorder::take(bool is_last) {
  const std::lock_guard lock(mutex_);
  std::vector<Cut> parts;
  for (auto clip = clips_.begin(); clip != clips_.end();) {
    Cut part = cut(*clip, is_last);
    clip = part.is_last ? clips_.erase(clip) : std::next(clip);
    if (part.is_last || part.pauses || part.has_hole || !part.packets.empty())
      parts.push_back(std::move(part));
  }
  has_ended_ |= is_last;
  if (is_last) buffer_.clear();
  return parts;
}

void ClipRecorder::cancel(const fs::path& file) {
  const std::lock_guard lock(mutex_);
  clips_.remove_if([&](const Clip& clip) { return clip.file == file; });
}

bool ClipRecorder::has_clips() const {
  const std::lock_guard lock(mutex_);
  return !clips_.empty();
}

}  // namespace inferry::pipeline
