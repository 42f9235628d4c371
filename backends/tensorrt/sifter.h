#pragma once

#include "cuda/memory.h"
#include "runtime/backend.h"

namespace inferry::tensorrt {

/// Fetches only the passing candidates of an output, and lays them out as that output, among zeros.
class Sifter {
 public:
  /// Waits for the stream. False if the whole output must come instead, as when very many pass.
  bool fetch(const runtime::Sieve& sieve, const TensorInfo& output, const void* on_device, CUstream stream);

  /// What the last fetch gave, if it was true. Likewise the next.
  const Tensor& sifted() const { return sifted_; }

  /// Throws unless the host would have sifted the whole output likewise.
  void check_against(const Tensor& whole);

  /// A check has seen a candidate pass.
  bool is_proven() const { return is_proven_; }

 private:
  void lay_out(const TensorInfo& output, const cuda::SieveJob& job, const float* rows, std::size_t count);

  cuda::DeviceBuffer device_;  // The tally, and then the rows.
  cuda::PinnedBuffer pinned_;
  cuda::SieveJob job_{};
  Tensor sifted_;
  std::vector<int> passed_;
  bool is_proven_ = false;
};

}  // namespace inferry::tensorrt
