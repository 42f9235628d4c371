#pragma once

#include <functional>
#include <memory>
#include <string>

#include "config/decoders.h"
#include "core/threads/cpu_gate.h"
#include "inferry/frame.h"

namespace inferry::media {

class PacketSink;

/// A decoder's share of the thread budget, and the hardware that it is to use.
struct Decoding {
  int threads = 1;
  CpuGate* gate = nullptr;  ///< If set, it takes a turn there to decode, but not to wait for data.
  std::string decoder = "software";

  /// Told what decodes a video once that is known, and why not the hardware if that was passed over.
  std::function<void(std::string_view decoder, const std::string& fallback)> on_choice{};

  std::shared_ptr<PacketSink> packets{};  ///< If set, it gets the video as it was encoded.

  /// The device memory that some model reads pictures from. A decoder whose frames lie there leaves them.
  MemoryKind memory = MemoryKind::host;

  /// If set, whether a frame at the later of two times is of no use after one at the earlier. A reader may
  /// then leave it undecoded, and give a frame that has only its time.
  std::function<bool(double earlier, double later)> is_needless{};
};

}  // namespace inferry::media
