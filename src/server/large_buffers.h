// Each connection has a thread, and glibc gives threads arenas of their own. An arena keeps up to 64 MB of
// what was freed at its top, which not even malloc_trim returns. So what is large is mapped apart from them.
#pragma once

#include <string>

#include "inferry/tensor.h"

namespace inferry::server {

/// Makes room for `size` bytes in all.
void make_room(std::string& bytes, std::size_t size);

/// As `Tensor::allocate`. A large one takes memory only as it is filled.
Tensor tensor_for_request(const TensorInfo& info);

}  // namespace inferry::server
