#pragma once

#include <deque>
#include <functional>
#include <map>

#include "ffmpeg/decoding/references.h"

namespace inferry::media::ffmpeg {

/// Keeps from a decoder the frames that nothing refers to and nobody wants, and tells where they would have
/// come out. It goes by timestamps, so it skips only while each packet has been giving one frame with its
/// own.
class Skipper {
 public:
  /// As `Decoding::is_needless`, for timestamps in seconds. It may be empty.
  using IsNeedless = std::function<bool(double earlier, double later)>;

  Skipper(const AVStream& track, IsNeedless is_needless);

  /// Ask for each packet, and tell of each frame and of the end.
  bool skips(const AVPacket& packet);
  void note_shown(const AVFrame& frame);
  void note_end();

  /// How many skipped frames come before the one that was shown last, or before the end.
  std::int64_t due() const { return std::ssize(due_); }

  /// The timestamp of the first of those.
  std::int64_t take_due();

 private:
  /// How often timestamps have jumped back, and a timestamp: the order in which frames are shown.
  using Place = std::pair<std::int64_t, std::int64_t>;

  bool is_needless(const Place& place) const;
  void pass_first();

  References references_;
  const IsNeedless is_needless_;
  const double tick_;
  std::map<Place, bool> awaited_;  // Whether it was skipped.
  std::deque<std::int64_t> due_;
  std::optional<Place> shown_;
  std::int64_t jumps_ = 0;
  std::int64_t last_dts_ = AV_NOPTS_VALUE;
  std::int64_t as_foreseen_ = 0;  // Frames in a row.
};

}  // namespace inferry::media::ffmpeg
