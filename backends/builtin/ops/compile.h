#pragma once

#include "builtin/ops/model.h"
#include "core/ops/op_kernel.h"

namespace inferry::builtin {

/// Throws, with their names, if it has ops or inputs that no shapes would make the engine take.
void check_supported(const Model& model);

/// The program for inputs of these shapes. Each of the `constants` is let go after its last reader, so a
/// caller who moves them here never has all weights twice.
Program compile(const Model& model, Values constants, const std::vector<Shape>& shapes,
                const OpKernels& kernels, Builder builder);

}  // namespace inferry::builtin
