#include "builtin/program/builder.h"

#include <algorithm>
#include <cmath>

#include "builtin/program/epilogue.h"
#include "builtin/program/strided_map.h"
#include "core/data/tensor.h"

namespace inferry::builtin {
namespace {

void fold(Function function, const Parameters& parameters, const View& out, const View& a, const View& b) {
  const std::array data{out.data(), a.data(), b.data()};
  for_each_element(std::array{&out, &a, &b}, [&](auto at) {
    write(out, data[0], at[0],
          evaluate(function, read(a, data[1], at[1]), read(b, data[2], at[2]), parameters));
  });
}

DataType result_type(Function function) {
  if (function == Function::to_bfloat16) return DataType::uint16;
  return function == Function::to_steps ? DataType::uint8 : DataType::float32;
}

}  // namespace

Shape shape_of(const Parts& parts) {
  Shape shape = parts[0].view.shape;
  if (shape.size() != 4) return shape;
  for (const Part& part : std::span(parts).subspan(1)) shape[1] += part.view.shape[1];
  shape[2] *= parts[0].repeat_y;
  shape[3] *= parts[0].repeat_x;
  return shape;
}

View Builder::allocate(const Shape& shape, const Axes& order, DataType type) {
  View view = make_view(type, shape, order);
  require(view.buffer->elements > 0, "it cannot compute an empty tensor");
  view.buffer->number = buffers_++;
  return view;
}

void Builder::add(Step step) {
  step.name = name;
  for (const View& view : step.writes) view.buffer->writer = std::ssize(steps_);
  steps_.push_back(std::move(step));
}

std::shared_ptr<Epilogue> Builder::epilogue_for(const View& result, Index columns) const {
  result.buffer->writer = std::ssize(steps_);
  return std::make_shared<Epilogue>(result, columns, std::ssize(steps_));
}

View Builder::as_floats(const View& view) {
  if (view.buffer->type == DataType::float32) return view;
  const std::vector<double> values = view.numbers();
  const auto is_exact = [](double value) { return std::abs(value) <= 0x1p24; };
  require(is_float(view.buffer->type) || std::ranges::all_of(values, is_exact),
          "it computes with integers only up to 2^24");
  return make_constant(DataType::float32, view.shape, values);
}

void Builder::add_map(Function function, const Parameters& parameters, const View& out, const View& a,
                      const View& b) {
  const StridedMap strided(function, parameters, out, a, b);
  add({.method = function == Function::copy ? "copy" : "elementwise",
       .reads = {a, b},
       .writes = {out},
       .items = strided.items(),
       .run = [strided, out, a, b](const Work& work, Index item) {
         strided.run(work.kernels, item, {work.at(out), work.at(a), work.at(b)});
       }});
}

View Builder::map(Function function, const View& a, const std::optional<View>& b,
                  const Parameters& parameters, DataType type) {
  const View& other = b ? *b : a;
  const Shape shape = broadcast(a.shape, other.shape);
  if (a.is_constant() && other.is_constant()) {
    View out = make_constant(type, shape);
    fold(function, parameters, out, a.broadcast_to(shape), other.broadcast_to(shape));
    return out;
  }
  const View left = as_floats(a).broadcast_to(shape);
  const View right = as_floats(other).broadcast_to(shape);
  const bool follows_left =
      !a.is_constant() && (other.is_constant() || product_of(a.shape) >= product_of(other.shape));
  View out = allocate(shape, (follows_left ? left : right).order(), result_type(function));
  const Index latest = std::max(a.buffer->writer, other.buffer->writer);
  if (Epilogue* epilogue = epilogue_of(latest)) {
    if (auto fused = epilogue->append(function, parameters, left, b ? &right : nullptr, out.buffer)) {
      out.buffer->writer = latest;
      return *fused;
    }
  }
  add_map(function, parameters, out, left, right);
  return out;
}

View Builder::map_buffer(Function function, const View& view, const Parameters& parameters) {
  std::shared_ptr<Buffer>& mapped = mapped_[{view.buffer->number, function, parameters}];
  if (!mapped) mapped = map(function, {view.buffer, {view.buffer->elements}, {1}}, {}, parameters).buffer;
  return {mapped, view.shape, view.strides, view.offset};
}

void Builder::copy(const View& from, const View& to) {
  if (product_of(to.shape) == 0) return;
  const View source = (to.is_constant() ? from : as_floats(from)).broadcast_to(to.shape);
  to.is_constant() ? fold(Function::copy, {}, to, source, source)
                   : add_map(Function::copy, {}, to, source, source);
}

View Builder::arranged(const View& view, const Axes& order) {
  if (view.lies_as(order)) return view;
  View dense =
      view.is_constant() ? make_constant(view.buffer->type, view.shape) : allocate(view.shape, order);
  if (view.is_constant()) dense.strides = make_view(view.buffer->type, view.shape, order).strides;
  copy(view, dense);
  return dense;
}

View Builder::reshaped(const View& view, const Shape& shape) {
  if (std::optional<View> in_place = view.reshaped(shape)) return *in_place;
  return arranged(view, plain_order(view.rank())).reshaped(shape).value();
}

View Builder::concatenated(const std::vector<View>& views, std::size_t axis) {
  Shape shape = views[0].shape;
  shape[axis] = 0;
  for (const View& view : views) shape[axis] += view.shape.at(axis);
  const auto computed = std::ranges::find(views, false, &View::is_constant);
  View out = computed == views.end()
                 ? make_constant(views[0].buffer->type, shape)
                 : allocate(shape, computed->shape[axis] > 1 && computed->rank() == shape.size()
                                       ? computed->order()
                                       : plain_order(shape.size()));
  Index first = 0;
  for (const View& view : views) {
    const View place = out.sliced(axis, first, view.shape[axis]);
    require(place.shape == view.shape, "{} does not fit into {}", format_shape(view.shape),
            format_shape(shape));
    copy(view, place);
    first += view.shape[axis];
  }
  return out;
}

View Builder::joined(const Parts& parts) {
  if (parts.size() == 1 && parts[0].repeat_y * parts[0].repeat_x == 1) return parts[0].view;
  View out = allocate(shape_of(parts), channels_last);
  Index channel = 0;
  for (const auto& [view, repeat_y, repeat_x] : parts) {
    const Shape& own = view.shape;
    copy(view.reshaped({own[0], own[1], own[2], 1, own[3], 1}).value(),
         out.sliced(1, channel, own[1])
             .reshaped({own[0], own[1], own[2], repeat_y, own[3], repeat_x})
             .value());
    channel += own[1];
  }
  return out;
}

Parts Builder::with_channels_last(Parts parts) {
  for (Part& part : parts) {
    View& view = part.view;
    require(view.rank() == 4, "its input has {} axes, and only pictures of 4 are taken", view.rank());
    const bool is_forward = std::ranges::all_of(view.strides, [](Index stride) { return stride >= 0; });
    if (!view.is_constant() && is_forward && (view.shape[1] == 1 || view.strides[1] == 1)) continue;
    const View dense = allocate(view.shape, channels_last);
    copy(view, dense);
    dense.buffer->grid = view.buffer->grid;
    view = dense;
  }
  return parts;
}

Program Builder::finish(std::vector<View> inputs, std::vector<View> outputs) {
  return {kernels, std::move(steps_), std::move(inputs), std::move(outputs), buffers_};
}

}  // namespace inferry::builtin
