#pragma once

#include <deque>

#include "media/module/packets.h"

namespace inferry::pipeline {

/// A source's latest packets, from a key frame on. They are numbered as they come.
class PacketBuffer {
 public:
  /// A packet that has no key frame before it is left out.
  void add(media::Packet packet);

  /// Gives up the oldest groups of pictures, as far as they are not needed to show `time` or the packet
  /// `number`.
  void trim(double time, std::int64_t number);

  /// Gives them up in any case. Returns false if not even the latest fits.
  bool limit_to(std::size_t most_bytes);
  void clear();

  /// The key frame from which a video shows `start`. It is a later one where a source has come back or
  /// changed its format by the `moment`.
  std::int64_t key_for(double start, double moment) const;

  bool empty() const { return packets_.empty(); }
  std::int64_t first() const { return first_; }
  std::int64_t end() const { return first_ + std::ssize(packets_); }
  const media::Packet& operator[](std::int64_t number) const { return packets_[number - first_]; }

 private:
  void drop_group();

  std::deque<media::Packet> packets_;
  std::deque<std::int64_t> keys_;
  std::int64_t first_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace inferry::pipeline
