#include "builtin/reference.h"

#include <algorithm>
#include <cmath>

namespace inferry::builtin::test {
namespace {

Shape with(Shape place, std::size_t axis, Index value) {
  place[axis] = value;
  return place;
}

/// Calls `visit(tap y, tap x, y, x)` for the taps of an output pixel that lie within `x`.
template <class Visit>
void for_each_tap(const Array& x, const Window& window, const Shape& at, Visit visit) {
  for (Index i = 0; i < window.kernel[0]; ++i) {
    for (Index j = 0; j < window.kernel[1]; ++j) {
      const Index row = at[2] * window.stride[0] + i * window.dilation[0] - window.pad[0];
      const Index column = at[3] * window.stride[1] + j * window.dilation[1] - window.pad[1];
      if (row >= 0 && row < x.shape[2] && column >= 0 && column < x.shape[3]) visit(i, j, row, column);
    }
  }
}

std::size_t offset_in(const Array& array, Index n, Index c, Index y, Index x) {
  const Index* shape = array.shape.data();
  return ((n * shape[1] + c) * shape[2] + y) * shape[3] + x;
}

}  // namespace

double Array::at(const Shape& place) const {
  Index offset = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    offset = offset * shape[axis] + (shape[axis] == 1 ? 0 : place[place.size() - shape.size() + axis]);
  return values.at(offset);
}

Array tabulate(const Shape& shape, const std::function<double(const Shape&)>& value) {
  Array array{shape};
  Shape place(shape.size());
  for (Index left = product_of(shape); left > 0; --left) {
    array.values.push_back(value(place));
    for (std::size_t axis = shape.size(); axis-- > 0 && ++place[axis] == shape[axis];) place[axis] = 0;
  }
  return array;
}

Shape Random::shape(std::size_t rank, Index most) {
  Shape lengths(rank);
  for (Index& length : lengths) length = between(1, between(0, 1) == 0 ? most : 4);
  return lengths;
}

Axes Random::permutation(std::size_t rank) {
  Axes axes = plain_order(rank);
  for (std::size_t i = 1; i < rank; ++i) std::swap(axes[i], axes[between(0, static_cast<Index>(i))]);
  return axes;
}

Array Random::array(const Shape& shape, Index steps, double step) {
  return tabulate(shape, [&](const Shape&) { return static_cast<double>(between(-steps, steps)) * step; });
}

namespace reference {

Array elementwise(Function function, const Array& a, const Array& b, const Parameters& parameters) {
  return tabulate(broadcast(a.shape, b.shape),
                  [&](const Shape& at) { return evaluate(function, a.at(at), b.at(at), parameters); });
}

Array convolution(const Array& x, const Array& weights, const Array& bias, Index groups,
                  const Window& window) {
  const Index inputs = weights.shape[1];
  return tabulate({x.shape[0], weights.shape[0], window.output[0], window.output[1]}, [&](const Shape& at) {
    const Index first = at[1] / (weights.shape[0] / groups) * inputs;
    double sum = bias.values[at[1]];
    for_each_tap(x, window, at, [&](Index i, Index j, Index row, Index column) {
      for (Index c = 0; c < inputs; ++c)
        sum += x.values[offset_in(x, at[0], first + c, row, column)] *
               weights.values[offset_in(weights, at[1], c, i, j)];
    });
    return sum;
  });
}

Array transposed_convolution(const Array& x, const Array& weights, const Array& bias, Index groups,
                             const Window& window) {
  const Index outputs = weights.shape[1];
  Array out = tabulate({x.shape[0], outputs * groups, window.output[0], window.output[1]},
                       [&](const Shape& at) { return bias.values[at[1]]; });
  tabulate(x.shape, [&](const Shape& at) {
    const Index first = at[1] / (x.shape[1] / groups) * outputs;
    for_each_tap(out, window, at, [&](Index i, Index j, Index row, Index column) {
      for (Index c = 0; c < outputs; ++c)
        out.values[offset_in(out, at[0], first + c, row, column)] +=
            x.at(at) * weights.values[offset_in(weights, at[1], c, i, j)];
    });
    return 0;
  });
  return out;
}

Array pooling(const Array& x, const Window& window, bool takes_maximum) {
  return tabulate({x.shape[0], x.shape[1], window.output[0], window.output[1]}, [&](const Shape& at) {
    double most = -INFINITY;
    double sum = 0;
    double count = 0;
    for_each_tap(x, window, at, [&](Index, Index, Index row, Index column) {
      const double value = x.values[offset_in(x, at[0], at[1], row, column)];
      most = std::max(most, value);
      sum += value;
      ++count;
    });
    return takes_maximum ? most : sum / count;
  });
}

Array matrix_product(const Array& a, const Array& b) {
  const Shape shape = broadcast(with(a.shape, a.shape.size() - 1, 1), with(b.shape, b.shape.size() - 2, 1));
  return tabulate(shape, [&](const Shape& at) {
    double sum = 0;
    for (Index i = 0; i < a.shape.back(); ++i)
      sum += a.at(with(at, at.size() - 1, i)) * b.at(with(at, at.size() - 2, i));
    return sum;
  });
}

Array reduction(Function function, const Array& x, std::size_t axis) {
  return tabulate(with(x.shape, axis, 1), [&](const Shape& at) {
    double all = x.at(at);
    for (Index i = 1; i < x.shape[axis]; ++i) all = evaluate(function, all, x.at(with(at, axis, i)), {});
    return all;
  });
}

Array softmax(const Array& x, std::size_t axis) {
  const Array weights = elementwise(Function::exp, x, x);
  return elementwise(Function::divide, weights, reduction(Function::add, weights, axis));
}

Array transposition(const Array& x, const Axes& axes) {
  Shape shape;
  for (const std::size_t axis : axes) shape.push_back(x.shape[axis]);
  return tabulate(shape, [&](const Shape& at) {
    Shape place(at.size());
    for (std::size_t i = 0; i < axes.size(); ++i) place[axes[i]] = at[i];
    return x.at(place);
  });
}

Array concatenation(const Array& a, const Array& b, std::size_t axis) {
  return tabulate(with(a.shape, axis, a.shape[axis] + b.shape[axis]), [&](const Shape& at) {
    return at[axis] < a.shape[axis] ? a.at(at) : b.at(with(at, axis, at[axis] - a.shape[axis]));
  });
}

Array resampling(const Array& x, std::size_t axis, Index length, const std::function<double(Index)>& source) {
  return tabulate(with(x.shape, axis, length), [&](const Shape& at) {
    const double exact = std::clamp(source(at[axis]), 0.0, static_cast<double>(x.shape[axis] - 1));
    const auto of = [&](double index) { return x.at(with(at, axis, static_cast<Index>(index))); };
    return std::lerp(of(std::floor(exact)), of(std::ceil(exact)), exact - std::floor(exact));
  });
}

}  // namespace reference
}  // namespace inferry::builtin::test
