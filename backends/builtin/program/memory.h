// The engine's large blocks of memory, and the packed weights that models share.
#pragma once

#include <functional>
#include <string>

#include "builtin/program/view.h"

namespace inferry::builtin {

/// Zeros, aligned for any vector. The system gets them back when they are freed.
std::shared_ptr<float> allocate_floats(Index count);

/// The weights in the form that `pack` writes into `count` floats, and `form` names. The workers, sizes and
/// parts of a model all get one copy, for as long as any holds it.
std::shared_ptr<const float> packed(const View& weights, const std::string& form, Index count,
                                    const std::function<void(float*)>& pack);

}  // namespace inferry::builtin
