// Video as it is encoded, which clips are cut from.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "inferry/frame.h"

namespace inferry::media {

/// What a decoder must know of some packets. Only the module in codecs/ffmpeg makes one, and knows the rest.
struct PacketTrack {
  std::string format{};  ///< Packets of tracks that have the same may follow each other in one file.
};

/// One frame. A track's packets come in the order that they are decoded, and the first is a key frame.
struct Packet {
  std::shared_ptr<const PacketTrack> track{};
  std::shared_ptr<const std::string> bytes{};

  /// A file's has its frame's time. A camera's has that of its arrival, by `std::chrono::steady_clock`.
  double time = 0;

  // In the module's own ticks. Within a track they are sound, whatever the source's were.
  std::int64_t pts = 0;
  std::int64_t dts = 0;

  bool is_key = false;
  bool is_reordered = false;  ///< It is shown before one that came earlier, so no video should end before it.
};

/// It is called on a reader's thread, and must not wait.
class PacketSink {
 public:
  virtual ~PacketSink() = default;
  virtual void add(Packet packet) = 0;

  /// From here on the packets would not make an MP4 that plays, so no more come.
  virtual void give_up() = 0;
};

/// Makes packets of pictures.
class PacketEncoder {
 public:
  virtual ~PacketEncoder() = default;

  /// Takes RGB of its size, to be shown at `rgb->time`; or null, at the end. Its packets get `time`.
  virtual void encode(const Frame* rgb, double time) = 0;
};

/// Puts packets into an MP4 as they are. They start with a key frame, and have one `format`.
class PacketWriter {
 public:
  virtual ~PacketWriter() = default;
  virtual void write(const Packet& packet) = 0;

  /// Lets the file play as far as it has come. A frame lasts until the `next`, so without that, the last
  /// stays behind.
  virtual void flush(const Packet* next) = 0;
  virtual void finish() = 0;
};

}  // namespace inferry::media
