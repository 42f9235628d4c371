// Steps along the axes of any tensor.
#pragma once

#include "builtin/program/builder.h"

namespace inferry::builtin {

/// One index of an axis, as a mix of two of the input's.
struct Blend {
  Index first = 0;
  Index second = 0;
  float weight = 0;  ///< Of the second.
};

/// For resizing, gathering, and padding with the picture's own pixels.
View add_blends(Builder& builder, const View& input, std::size_t axis, const std::vector<Blend>& blends);

/// `function` is one of two values, such as `add`. The axes stay, with a length of 1.
View add_reduction(Builder& builder, Function function, const View& input, const Axes& axes);

View add_softmax(Builder& builder, const View& input, std::size_t axis);

/// Of the last two axes. The others broadcast.
View add_matrix_product(Builder& builder, const View& a, const View& b);

}  // namespace inferry::builtin
