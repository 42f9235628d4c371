#include "ffmpeg/decoding/skipper.h"

#include <algorithm>

namespace inferry::media::ffmpeg {
namespace {

/// By then, packets that are only fields, and all temporal layers, have shown themselves.
constexpr std::int64_t frames_before_skipping = 8;

/// Far more than a decoder holds back.
constexpr std::size_t most_awaited = 1024;

/// Each field may be a packet of its own.
bool is_interlaced(const AVCodecParameters& parameters) {
  return parameters.field_order != AV_FIELD_PROGRESSIVE && parameters.field_order != AV_FIELD_UNKNOWN;
}

}  // namespace

Skipper::Skipper(const AVStream& track, IsNeedless is_needless)
    : references_(*track.codecpar),
      is_needless_(is_interlaced(*track.codecpar) ? nullptr : std::move(is_needless)),
      tick_(av_q2d(track.time_base)) {}

/// A frame that is yet to be sent may come between the two, and then is as needless.
bool Skipper::is_needless(const Place& place) const {
  if (as_foreseen_ < frames_before_skipping || !shown_ || shown_->first != place.first) return false;
  const auto after = awaited_.lower_bound(place);
  const Place& before = after == awaited_.begin() ? *shown_ : std::prev(after)->first;
  return is_needless_(static_cast<double>(before.second) * tick_, static_cast<double>(place.second) * tick_);
}

bool Skipper::skips(const AVPacket& packet) {
  if (!is_needless_ || (packet.flags & AV_PKT_FLAG_DISCARD) != 0) return false;
  const bool is_disposable = references_.is_disposable(packet) && (packet.flags & AV_PKT_FLAG_CORRUPT) == 0;
  if (packet.pts == AV_NOPTS_VALUE) {
    as_foreseen_ = 0;
    return false;
  }
  const bool is_repeated = awaited_.contains({jumps_, packet.pts}) || Place{jumps_, packet.pts} <= shown_;
  if (is_repeated || (packet.dts != AV_NOPTS_VALUE && packet.dts < last_dts_)) ++jumps_;
  last_dts_ = packet.dts;
  if (awaited_.size() >= most_awaited) pass_first();
  const Place place{jumps_, packet.pts};
  const bool skips = is_disposable && is_needless(place);
  awaited_.emplace(place, skips);
  return skips;
}

void Skipper::pass_first() {
  const auto [place, was_skipped] = *awaited_.begin();
  awaited_.erase(awaited_.begin());
  if (was_skipped) due_.push_back(place.second);
  if (!was_skipped) as_foreseen_ = 0;  // It gave no frame.
}

void Skipper::note_shown(const AVFrame& frame) {
  const auto own = std::ranges::find_if(awaited_, [&](const auto& entry) {
    return entry.first.second == frame.pts && frame.pts == frame.best_effort_timestamp && !entry.second;
  });
  if (own == awaited_.end()) {
    // Nothing tells where those that were skipped belong, so they come now.
    for (auto entry = awaited_.begin(); entry != awaited_.end();) {
      if (entry->second) due_.push_back(entry->first.second);
      entry = entry->second ? awaited_.erase(entry) : std::next(entry);
    }
    as_foreseen_ = 0;
    return;
  }
  while (awaited_.begin() != own) pass_first();
  shown_ = own->first;
  awaited_.erase(own);
  ++as_foreseen_;
}

void Skipper::note_end() {
  while (!awaited_.empty()) pass_first();
}

std::int64_t Skipper::take_due() {
  const std::int64_t stamp = due_.front();
  due_.pop_front();
  return stamp;
}

}  // namespace inferry::media::ffmpeg
