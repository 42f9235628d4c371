#pragma once

#include <vector>

#include "inferry/tensor.h"
#include "io/byte_stream.h"
#include "media/provenance.h"

namespace inferry::media {

/// NumPy's formats: .npy gives one tensor without a name, and .npz its tensors by name.
std::vector<Tensor> parse_tensors(std::string_view bytes);
std::vector<Tensor> read_tensors(ByteStream stream);

/// As float32. The mark is a comment after the header's dictionary, which NumPy passes over. The file appears
/// whole or not at all.
void write_npy(const fs::path& file, const Tensor& tensor, Provenance provenance);

/// Unknown unless the values are still those that `write_npy` wrote.
Provenance provenance_of_npy(const fs::path& file);

}  // namespace inferry::media
