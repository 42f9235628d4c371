#pragma once

#include "verify/diagnosis/diagnosis.h"

namespace inferry::verification {

/// Writes each case that has a picture as one JPEG, with the reference's results left and the target's right.
void write_side_by_side(const fs::path& folder, std::span<const Case* const> worst_first,
                        const Comparison& comparison);

}  // namespace inferry::verification
