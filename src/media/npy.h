#pragma once

#include <vector>

#include "inferry/tensor.h"

namespace inferry::media {

/// NumPy's formats: .npy gives one tensor without a name, and .npz its tensors by name.
std::vector<Tensor> parse_tensors(std::string_view bytes);

}  // namespace inferry::media
