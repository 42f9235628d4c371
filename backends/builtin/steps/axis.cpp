#include "builtin/steps/axis.h"

#include <algorithm>

#include "builtin/program/epilogue.h"
#include "builtin/steps/window.h"
#include "core/data/tensor.h"

namespace inferry::builtin {
namespace {

constexpr Index elements_an_item = 8192;

/// The offset of matrix `number` among those that the leading axes count.
Index matrix_offset(const View& view, Index number) {
  Index offset = 0;
  for (std::size_t axis = view.rank() - 2; axis-- > 0; number /= view.shape[axis])
    offset += number % view.shape[axis] * view.strides[axis];
  return offset;
}

}  // namespace

View add_blends(Builder& builder, const View& input, std::size_t axis, const std::vector<Blend>& blends) {
  const Axes order = input.order();
  const View in = builder.arranged(Builder::as_floats(input), order);
  Shape shape = in.shape;
  const Index length = shape[axis];
  shape[axis] = std::ssize(blends);
  View out = builder.allocate(shape, order);
  const Index inner = out.strides[axis];
  const Index outer = out.buffer->elements / inner / std::ssize(blends);
  const Index rows =
      std::max<Index>(divide_up(elements_an_item, inner * std::ssize(blends)), inner < 16 ? 16 : 1);
  const Index pieces = std::min(std::ssize(blends), divide_up(inner * std::ssize(blends), elements_an_item));
  const auto run = [=](const Work& work, Index item) {
    const Index first = item / pieces * rows;
    const Index count = std::ssize(blends);
    for (Index i = count * (item % pieces) / pieces; i < count * (item % pieces + 1) / pieces; ++i) {
      const auto from = [&](Index index) {
        return Block{work.at(in) + (first * length + index) * inner, length * inner};
      };
      work.kernels.map({blends[i].weight == 0 ? Function::copy : Function::lerp,
                        {blends[i].weight},
                        std::min(rows, outer - first),
                        inner,
                        {work.at(out) + (first * count + i) * inner, count * inner},
                        from(blends[i].first),
                        from(blends[i].second)});
    }
  };
  builder.add({.method = "blend",
               .reads = {in},
               .writes = {out},
               .items = divide_up(outer, rows) * pieces,
               .run = run});
  return out;
}

View add_reduction(Builder& builder, Function function, const View& input, const Axes& axes) {
  // It is laid out as [outer][reduced][inner], with the innermost of the other axes as the last.
  Shape shape = input.shape;
  for (const std::size_t axis : axes) shape[axis] = 1;
  Axes order = input.order();
  const auto reduced = std::stable_partition(order.begin(), order.end(),
                                             [&](auto axis) { return std::ranges::count(axes, axis) == 0; });
  const Index inner = reduced == order.begin() ? 1 : shape[*(reduced - 1)];
  if (reduced != order.begin()) std::rotate(reduced - 1, reduced, order.end());
  const View in = builder.arranged(Builder::as_floats(input), order);
  View out = builder.allocate(shape, order);
  const Index length = product_of(in.shape) / out.buffer->elements;
  const auto run = [=](const Work& work, Index item) {
    float* first = work.at(in) + item * length * inner;
    const Block result{work.at(out) + item * inner, 0};
    const Block partial{work.scratch, 0};
    // In two stages, since a long sum in floats would lose its last terms.
    constexpr Index stage = 256;
    for (Index row = 0; row < length; row += stage) {
      const Block& sum = row == 0 ? result : partial;
      std::copy_n(first + row * inner, inner, static_cast<float*>(sum.data));
      work.kernels.map({function,
                        {},
                        std::min(stage, length - row) - 1,
                        inner,
                        sum,
                        sum,
                        {first + (row + 1) * inner, inner}});
      if (row > 0) work.kernels.map({function, {}, 1, inner, result, result, partial});
    }
  };
  builder.add({.method = "reduction",
               .reads = {in},
               .writes = {out},
               .items = out.buffer->elements / inner,
               .scratch = inner,
               .run = run});
  return out;
}

View add_softmax(Builder& builder, const View& input, std::size_t axis) {
  Axes order = input.order();
  std::erase(order, axis);
  order.push_back(axis);
  const View in = builder.arranged(Builder::as_floats(input), order);
  View out = builder.allocate(in.shape, order);
  const Index length = in.shape[axis];
  const Index item_length = round_up(elements_an_item, length);
  const auto run = [=](const Work& work, Index item) {
    const float* from = work.at(in);
    float* to = work.at(out);
    for (Index at = item * item_length; at < std::min((item + 1) * item_length, out.buffer->elements);
         at += length)
      work.kernels.softmax(from + at, to + at, length);
  };
  builder.add({.method = "softmax",
               .reads = {in},
               .writes = {out},
               .items = divide_up(out.buffer->elements, item_length),
               .run = run});
  return out;
}

View add_matrix_product(Builder& builder, const View& a, const View& b) {
  const Index height = a.shape[a.rank() - 2];
  const Index depth = a.shape.back();
  const Index width = b.shape.back();
  require(depth > 0 && depth == b.shape[b.rank() - 2], "{} cannot be multiplied by {}", format_shape(a.shape),
          format_shape(b.shape));
  const Shape batch = broadcast({a.shape.begin(), a.shape.end() - 2}, {b.shape.begin(), b.shape.end() - 2});
  const auto matrices = [&](Index rows, Index columns) {
    Shape shape = batch;
    shape.insert(shape.end(), {rows, columns});
    return shape;
  };
  const View floats = Builder::as_floats(a);
  const View left = (floats.strides.back() == 1 ? floats : builder.arranged(floats, plain_order(a.rank())))
                        .broadcast_to(matrices(height, depth));
  // The kernel reads whole vectors of the right side.
  Shape padded = b.shape;
  padded.back() = round_up(width, builder.kernels.lanes);
  const View room = builder.allocate(padded, plain_order(b.rank()));
  builder.copy(b, room.sliced(b.rank() - 1, 0, width));
  const View right = room.broadcast_to(matrices(depth, padded.back()));

  View out = builder.allocate(matrices(height, width), plain_order(batch.size() + 2));
  const std::shared_ptr<Epilogue> epilogue = builder.epilogue_for(out, width);
  const std::vector<Panel> panels = panels_of(width, builder.kernels);
  constexpr Index rows = 8 * block_rows;
  const Index blocks = divide_up(height, rows);
  const auto run = [=](const Work& work, Index item) {
    const Index first = item % blocks * rows;
    const Index count = std::min(Index{rows}, height - first);
    const float* from = work.at(left) + matrix_offset(left, item / blocks);
    std::array<const std::byte*, rows> pointers{};
    for (Index i = 0; i < count; ++i)
      pointers[i] = reinterpret_cast<const std::byte*>(from + (first + i) * left.strides[batch.size()]);
    for (const Panel& panel : panels) {
      work.kernels.multiply[0]({.rows = {pointers.data(), count, {&depth, 1}, depth},
                                .weights = work.at(right) + matrix_offset(right, item / blocks) + panel.first,
                                .weight_stride = padded.back(),
                                .columns = panel.columns,
                                .out = work.scratch,
                                .out_stride = panel.width});
      epilogue->run(work, {work.scratch, panel.width}, item / blocks * height + first, count, panel.first,
                    panel.columns);
    }
  };
  const double multiplications = static_cast<double>(out.buffer->elements) * static_cast<double>(depth);
  builder.add({.method = "matrix product",
               .reads = {left, right},
               .epilogue = epilogue,
               .items = product_of(batch) * blocks,
               .scratch = rows * widest_panel,
               .run = run,
               .multiplications = multiplications,
               .direct_multiplications = multiplications});
  return out;
}

}  // namespace inferry::builtin
