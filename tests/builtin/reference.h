// What each op means, in plain loops over doubles.
#pragma once

#include <random>

#include "builtin/steps/window.h"

namespace inferry::builtin::test {

/// Dense, in ONNX's order.
struct Array {
  Shape shape{};
  std::vector<double> values{};

  /// It broadcasts: an axis that is missing or of length 1 takes any index.
  double at(const Shape& place) const;
};

Array tabulate(const Shape& shape, const std::function<double(const Shape& place)>& value);

class Random {
 public:
  explicit Random(unsigned seed) : engine_(seed) {}

  Index between(Index least, Index most) {
    return least + static_cast<Index>(engine_() % (most - least + 1));
  }
  Shape shape(std::size_t rank, Index most);
  Axes permutation(std::size_t rank);

  /// Multiples of `step`, up to `steps` times it either way.
  Array array(const Shape& shape, Index steps = 1 << 20, double step = 0x1p-20);

 private:
  std::mt19937 engine_;
};

namespace reference {

Array elementwise(Function function, const Array& a, const Array& b, const Parameters& parameters = {});
Array convolution(const Array& x, const Array& weights, const Array& bias, Index groups,
                  const Window& window);

/// `window.output` is the result's size.
Array transposed_convolution(const Array& x, const Array& weights, const Array& bias, Index groups,
                             const Window& window);

/// The mean leaves the padding out.
Array pooling(const Array& x, const Window& window, bool takes_maximum);
Array matrix_product(const Array& a, const Array& b);
Array reduction(Function function, const Array& x, std::size_t axis);
Array softmax(const Array& x, std::size_t axis);
Array transposition(const Array& x, const Axes& axes);
Array concatenation(const Array& a, const Array& b, std::size_t axis);

/// Index i of the axis is the input's `source(i)`, mixed from its two neighbours and held within the axis.
Array resampling(const Array& x, std::size_t axis, Index length, const std::function<double(Index)>& source);

}  // namespace reference
}  // namespace inferry::builtin::test
