#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "inferry/frame.h"
#include "inferry/tensor.h"

namespace inferry {

/// One thing for a model to work on: a picture, tensors, a text, or several of them.
struct Input {
  Frame picture = Frame();  // With braces, GCC 12 warns falsely wherever an Input is made.

  /// By input name. One without a name goes to the only input that is left.
  std::vector<Tensor> tensors{};

  /// Needs a plugin whose task turns it into tensors.
  std::optional<std::string> text{};

  std::optional<double> time{};  ///< Seconds since the start of the source; by default, the picture's.
  bool after_gap = false;        ///< Something is missing before this input, so a model's state is reset.

  /// Anything. It comes back with the result, and is let go if the input is dropped.
  std::shared_ptr<void> attachment{};
};

}  // namespace inferry
