// Verifies a model without those that follow it.
#pragma once

#include "verify/sides/reference.h"

namespace inferry::verification {

struct Verified {
  Verification report{};
  std::optional<Record> record{};  ///< Empty for a model whose fault showed without a reference.
};

/// The reference is `saved`, or else what the options name. With `options.save`, the record is complete, and
/// is left to the caller to write.
Verified verify_one(const predict::LoadedModel& model, const Samples& samples, std::optional<Record> saved,
                    const VerifyOptions& options, double tolerance);

}  // namespace inferry::verification
