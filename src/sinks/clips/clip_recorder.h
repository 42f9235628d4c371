#pragma once

#include <list>
#include <mutex>

#include "pipeline/stages/stream_info.h"
#include "sinks/clips/packet_buffer.h"

namespace inferry::pipeline {

/// One source's latest packets, and which of them go into which clip. A reader or an encoder adds packets,
/// the dispatcher plans clips, and a writer takes them. It touches no disk, so none waits for another.
/// Times are those of `media::Packet`.
class ClipRecorder : public media::PacketSink {
 public:
  struct Limits {
    double lead = 0;          ///< How long before an event is told its clip may start.
    double longest = 0;       ///< A clip grows no longer for a later event,
    std::size_t largest = 0;  ///< nor once it has so many bytes.
  };

  /// What an event wants to have shown.
  struct Window {
    double start = 0;
    double moment = 0;
    double end = 0;
  };

  /// The next part of one clip.
  struct Cut {
    fs::path file{};
    Size stored{};  ///< Of the pictures, before they are turned upright.
    std::vector<media::Packet> packets{};
    std::optional<media::Packet> next{};  ///< The one at which it has stopped.
    bool pauses = false;                  ///< It has all that is planned, but a later event may want more.
    bool is_last = false;
    bool has_hole = false;  ///< Packets were given up before they could be taken.
  };

  ClipRecorder(const StreamInfo& stream, const Limits& limits) : stream_(stream), limits_(limits) {}

  // For the source's own packets.
  void add(media::Packet packet) override;
  void give_up() override;

  /// If the source has given no packet by the time of a result, it never will be asked again.
  bool needs_pictures();
  void add_encoded(media::Packet packet);

  /// The events up to this result have been planned.
  void advance(double time, Size stored);

  /// The clip that will show the window: the latest, or a new one with that `name`. Empty if none can.
  fs::path plan(const Window& window, const std::function<fs::path()>& name);

  /// With `is_last`, all clips end, and so does the recording.
  std::vector<Cut> take(bool is_last);

  /// For a clip that cannot be written.
  void cancel(const fs::path& file);
  bool has_clips() const;

 private:
  struct Clip {
    fs::path file{};
    Window window{};
    int format_changes = 0;                 // Before it was planned.
    std::optional<std::int64_t> next{};     // Once it has begun.
    std::optional<media::Packet> latest{};  // Of those taken, the one that is shown last.
    std::size_t bytes = 0;
    bool is_paused = false;
  };

  void store(media::Packet packet);
  void use_pictures();
  double now() const;
  bool can_extend(const Clip& clip, const Window& window) const;
  Cut cut(Clip& clip, bool is_last);

  const StreamInfo& stream_;
  const Limits limits_;
  mutable std::mutex mutex_;
  PacketBuffer buffer_;
  std::list<Clip> clips_;
  std::shared_ptr<const media::PacketTrack> track_;  // The latest.
  int format_changes_ = 0;
  bool uses_pictures_ = false;
  bool has_ended_ = false;
  double progress_ = 0;
  Size stored_{};
  Clock::time_point advanced_ = Clock::now();
  Clock::time_point added_ = Clock::now();
};

inline double seconds_of(Clock::time_point moment) {
  return std::chrono::duration<double>(moment.time_since_epoch()).count();
}

}  // namespace inferry::pipeline
