// Picking values by index or by rank. Models do that with little data, so it is plain loops.
#include <algorithm>
#include <cmath>
#include <utility>

#include "builtin/ops/call.h"
#include "core/data/tensor.h"

namespace inferry::builtin {
namespace {

/// Each element of `data` is moved along one of its buffer's axes, of `length` and `stride`, by its index.
View picked(Builder& builder, const View& data, const View& indices, Index length, Index stride) {
  const bool is_constant = data.is_constant() && indices.is_constant();
  const View in = is_constant ? data : Builder::as_floats(data);
  View out = is_constant ? make_constant(data.buffer->type, data.shape)
                         : builder.allocate(data.shape, plain_order(data.rank()));
  const auto pick = [=](void* to, const void* from, const void* places) {
    for_each_element(std::array<const View*, 3>{&out, &in, &indices}, [&](auto at) {
      const double index = read(indices, places, at[2]);
      require(index >= static_cast<double>(-length) && index < static_cast<double>(length),
              "the index {} lies outside an axis of {}", index, length);
      write(out, to, at[0],
            read(in, from, at[1] + (static_cast<Index>(index) + (index < 0 ? length : 0)) * stride));
    });
  };
  if (is_constant) {
    pick(out.data(), in.data(), indices.data());
  } else {
    builder.add(
        {.method = "gather", .reads = {in, indices}, .writes = {out}, .run = [=](const Work& work, Index) {
           pick(work.at(out), work.at(in), work.at(indices));
         }});
  }
  return out;
}

/// A constant is converted while it is still whole, since `picked` reaches beyond the view that it is given.
View data_of(Call& call) {
  return call.view(1).is_constant() ? call.view(0) : Builder::as_floats(call.view(0));
}

void gather(Call& call) {
  const View data = data_of(call);
  const View indices = call.view(1);
  const std::size_t axis = axis_in(call.integer("axis", 0), data.rank());
  const auto spliced = [&](Shape outer, const Shape& inner) {
    outer.insert(outer.erase(outer.begin() + static_cast<Index>(axis)), inner.begin(), inner.end());
    return outer;
  };
  const Shape shape = spliced(data.shape, indices.shape);
  if (indices.is_constant() && product_of(indices.shape) == 1) {
    const Index index = call.integers("", 1)->at(0);
    return call.give(
        call.builder.reshaped(data.sliced(axis, index < 0 ? index + data.shape[axis] : index, 1), shape));
  }
  call.give(picked(call.builder,
                   {data.buffer, shape, spliced(data.strides, Shape(indices.rank())), data.offset},
                   {indices.buffer, shape, spliced(Shape(data.rank()), indices.strides), indices.offset},
                   data.shape[axis], data.strides[axis]));
}

void gather_elements(Call& call) {
  View data = data_of(call);
  const View indices = call.view(1);
  const std::size_t axis = axis_in(call.integer("axis", 0), data.rank());
  require(indices.rank() == data.rank(), "its inputs differ in rank");
  const Index length = std::exchange(data.shape[axis], indices.shape[axis]);
  const Index stride = std::exchange(data.strides[axis], 0);
  for (std::size_t i = 0; i < data.rank(); ++i) data = data.sliced(i, 0, indices.shape[i]);
  call.give(picked(call.builder, data, indices, length, stride));
}

void top_k(Call& call) {
  call.attribute("sorted");  // It always is.
  const View x = Builder::as_floats(call.view());
  const std::size_t axis = axis_in(call.integer("axis", -1), x.rank());
  const float sign = call.integer("largest", 1) != 0 ? 1 : -1;
  const Index length = x.shape[axis];
  const Shape given = call.integers("k", 1).value_or(Shape{});
  require(given.size() == 1 && given[0] <= length && length <= 1 << 24, "it cannot take so many of {}",
          format_shape(x.shape));
  Shape shape = x.shape;
  const Index count = shape[axis] = given[0];
  const View values = call.builder.allocate(shape, plain_order(x.rank()));
  const View places = call.builder.allocate(shape, plain_order(x.rank()));
  const auto run = [=, from = x.sliced(axis, 0, 1), to = values.sliced(axis, 0, 1)](const Work& work, Index) {
    std::vector<std::pair<float, Index>> ranked(length);
    for_each_element(std::array{&from, &to}, [&](auto at) {
      const float* line = work.at(x) + at[0];
      for (Index i = 0; i < length; ++i) {
        const float value = line[i * x.strides[axis]];
        ranked[i] = {std::isnan(value) ? -INFINITY : -sign * value, i};
      }
      std::partial_sort(ranked.begin(), ranked.begin() + count, ranked.end());
      for (Index i = 0; i < count; ++i) {
        work.at(values)[at[1] + i * to.strides[axis]] = line[ranked[i].second * x.strides[axis]];
        work.at(places)[at[1] + i * to.strides[axis]] = static_cast<float>(ranked[i].second);
      }
    });
  };
  call.builder.add({.method = "ranking", .reads = {x}, .writes = {values, places}, .run = run});
  call.give(values);
  call.give(places, DataType::int64, 1);
}

}  // namespace

Lowerings selection_ops() {
  return {{"Gather", gather}, {"GatherElements", gather_elements}, {"TopK", top_k}};
}

}  // namespace inferry::builtin
