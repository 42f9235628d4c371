#include "builtin/program/view.h"

#include <algorithm>
#include <numeric>

#include "core/data/tensor.h"

namespace inferry::builtin {
namespace {

void check_shape(DataType type, const Shape& shape) {
  require(is_static(shape) && shape.size() <= 12, "a tensor cannot be {}", format_shape(shape));
  check_size({.type = type, .shape = shape});
}

}  // namespace

Index product_of(std::span<const Index> lengths) {
  return std::accumulate(lengths.begin(), lengths.end(), Index{1}, std::multiplies());
}

Shape broadcast(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast(b, a);
  Shape both = a;
  for (std::size_t i = 0, at = a.size() - b.size(); i < b.size(); ++i, ++at) {
    require(a[at] == b[i] || a[at] == 1 || b[i] == 1, "{} and {} do not broadcast", format_shape(a),
            format_shape(b));
    if (a[at] == 1) both[at] = b[i];
  }
  return both;
}

Axes plain_order(std::size_t rank) {
  Axes axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

View make_view(DataType type, const Shape& shape, const Axes& order) {
  check_shape(type, shape);
  View view{std::make_shared<Buffer>(Buffer{type, 1}), shape, Shape(shape.size())};
  for (std::size_t i = order.size(); i-- > 0;) {
    view.strides[order[i]] = view.buffer->elements;
    view.buffer->elements *= shape[order[i]];
  }
  return view;
}

View make_constant(DataType type, const Shape& shape) {
  View view = make_view(type, shape, plain_order(shape.size()));
  const Tensor memory = Tensor::allocate({.type = type, .shape = shape});
  view.buffer->constant = {memory.owner, memory.data};
  return view;
}

View make_constant(DataType type, const Shape& shape, const std::vector<double>& values) {
  View view = make_constant(type, shape);
  require(std::ssize(values) == view.buffer->elements, "a constant of {} has {} values", format_shape(shape),
          values.size());
  for (Index i = 0; i < std::ssize(values); ++i) write(view, view.data(), i, values[i]);
  return view;
}

double read(const View& view, const void* data, Index offset) {
  const DataType type = view.buffer->type;
  if (type == DataType::float32) return static_cast<const float*>(data)[offset];
  return load_value(static_cast<const std::byte*>(data) + offset * static_cast<Index>(size_of(type)), type,
                    {});
}

void write(const View& view, void* data, Index offset, double value) {
  const DataType type = view.buffer->type;
  store_value(static_cast<std::byte*>(data) + offset * static_cast<Index>(size_of(type)), type, {}, value);
}

void* View::data() const {
  return static_cast<std::byte*>(buffer->constant.get()) + offset * static_cast<Index>(size_of(buffer->type));
}

std::vector<double> View::numbers() const {
  require(is_constant(), "an input that must be a constant is computed");
  std::vector<double> values;
  const void* first = data();
  for_each_element(std::array{this}, [&](auto at) { values.push_back(read(*this, first, at[0])); });
  return values;
}

Axes View::order() const {
  Axes axes = plain_order(rank());
  const auto distance = [&](std::size_t axis) {
    return shape[axis] == 1 || strides[axis] == 0 ? INT64_MAX : std::abs(strides[axis]);
  };
  std::ranges::stable_sort(axes, std::greater(), distance);
  return axes;
}

bool View::lies_as(const Axes& axes) const {
  Index stride = 1;
  for (std::size_t i = axes.size(); i-- > 0; stride *= shape[axes[i]]) {
    if (shape[axes[i]] != 1 && strides[axes[i]] != stride) return false;
  }
  return true;
}

View View::permuted(const Axes& axes) const {
  require(std::ranges::is_permutation(axes, plain_order(rank())), "the axes do not fit {}",
          format_shape(shape));
  View view = *this;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    view.shape[i] = shape[axes[i]];
    view.strides[i] = strides[axes[i]];
  }
  return view;
}

View View::sliced(std::size_t axis, Index first, Index count, Index step) const {
  const Index last = first + (count - 1) * step;
  require(count == 0 || (count > 0 && std::min(first, last) >= 0 && std::max(first, last) < shape[axis]),
          "a part lies outside {}", format_shape(shape));
  View view = *this;
  view.shape[axis] = count;
  if (count > 0) view.offset += first * strides[axis];
  if (count > 1) view.strides[axis] *= step;
  return view;
}

View View::broadcast_to(const Shape& wider) const {
  check_shape(buffer->type, wider);
  require(broadcast(shape, wider) == wider, "{} does not broadcast to {}", format_shape(shape),
          format_shape(wider));
  View view{buffer, wider, Shape(wider.size()), offset};
  for (std::size_t i = 0; i < rank(); ++i)
    view.strides[wider.size() - rank() + i] = shape[i] == 1 ? 0 : strides[i];
  return view;
}

std::optional<View> View::reshaped(const Shape& other) const {
  check_shape(buffer->type, other);
  require(product_of(other) == product_of(shape), "{} cannot become {}", format_shape(shape),
          format_shape(other));
  View view{buffer, other, Shape(other.size()), offset};
  if (product_of(shape) == 0) return view;
  // From the inside out, each new axis is cut from a run of old ones that follow each other in memory.
  std::size_t next = rank();
  Index length = 1;
  Index stride = 1;
  for (std::size_t axis = other.size(); axis-- > 0;) {
    while (length % other[axis] != 0) {
      if (shape[--next] == 1) continue;
      if (length == 1) stride = strides[next];
      if (strides[next] != stride * length) return std::nullopt;
      length *= shape[next];
    }
    view.strides[axis] = stride;
    stride *= other[axis];
    length /= other[axis];
  }
  return view;
}

}  // namespace inferry::builtin
