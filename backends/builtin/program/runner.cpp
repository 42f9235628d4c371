#include "builtin/program/runner.h"

#include "builtin/program/memory.h"
#include "builtin/program/strided_map.h"

namespace inferry::builtin {
namespace {

View view_of(const Tensor& tensor) {
  View view{std::make_shared<Buffer>(Buffer{tensor.type}), tensor.shape, tensor.strides};
  for (Index& stride : view.strides) stride /= static_cast<Index>(size_of(tensor.type));
  return view;
}

Function widening(DataType type) {
  switch (type) {
    case DataType::float16: return Function::from_float16;
    case DataType::uint8: return Function::from_uint8;
    case DataType::int8: return Function::from_int8;
    default: return Function::copy;
  }
}

}  // namespace

void Runner::Memory::hold(Index count) {
  if (count <= floats) return;
  *this = {};
  *this = {allocate_floats(count), count};
}

void Runner::convert(const Program& program, Function function, const View& from, void* in, const View& to,
                     void* out) {
  const StridedMap map(function, {}, to, from, from);
  threads_.for_each(map.items(), [&](Index item, int) { map.run(program.kernels(), item, {out, in, in}); });
}

void Runner::take_inputs(const Program& program, std::span<const Tensor> inputs) {
  arena_.hold(program.arena_bytes() / 4);
  scratch_.hold(program.scratch_floats() * threads_.count());
  buffers_.clear();
  for (const Program::Place& place : program.places())
    buffers_.push_back(reinterpret_cast<std::byte*>(arena_.data.get()) + place.offset);
  converted_inputs_.resize(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const View& wanted = program.inputs()[i];
    const View given = view_of(inputs[i]);
    void* data = inputs[i].data;
    if (inputs[i].type != DataType::float32 || !given.lies_as(wanted.order())) {
      converted_inputs_[i].hold(wanted.buffer->elements);
      data = converted_inputs_[i].data.get();
      convert(program, widening(inputs[i].type), given, inputs[i].data, wanted, data);
    }
    buffers_[wanted.buffer->number] = static_cast<std::byte*>(data);
  }
}

void Runner::give_output(const Program& program, std::size_t index, const Tensor& to) {
  const View& from = program.outputs()[index];
  const View place = view_of(to);
  void* data = Work{program.kernels(), buffers_, nullptr, threads_}.at(from);
  if (from.is_constant() || (to.type != DataType::float32 && to.type != DataType::float16)) {
    for_each_element(std::array{&from, &place},
                     [&](auto at) { write(place, to.data, at[1], read(from, data, at[0])); });
  } else {
    convert(program, to.type == DataType::float16 ? Function::to_float16 : Function::copy, from, data, place,
            to.data);
  }
}

}  // namespace inferry::builtin
