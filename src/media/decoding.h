#pragma once

namespace inferry {
class CpuGate;
}

namespace inferry::media {

/// A decoder's share of the thread budget.
struct Decoding {
  int threads = 1;
  CpuGate* gate = nullptr;  ///< If set, it takes a turn there to decode, but not to wait for data.
};

}  // namespace inferry::media
