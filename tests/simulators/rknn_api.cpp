// The C interface of a simulated librknnrt.so, with the rules of the real one.
#include <cstring>
#include <mutex>
#include <set>
#include <utility>

#include "inferry/error.h"
#include "rknn_memory.h"
#include "rknn_model.h"

using namespace inferry;
using namespace inferry::simulator;
using namespace inferry::simulator::rknn;

struct rknn_input_range {
  std::uint32_t index, shape_number;
  rknn_tensor_format fmt;
  char name[256];
  std::uint32_t dyn_range[512][16];
  std::uint32_t n_dims;
};
struct rknn_custom_op_context {
  std::uint32_t target;
  std::uint64_t internal_ctx;
  void* gpu_ctx[3];
  void* priv_data;
};
struct rknn_custom_op_tensor {
  rknn_tensor_attr attr;
  rknn_tensor_mem mem;
};
struct rknn_custom_op_attr {
  char name[256];
  rknn_tensor_type dtype;
  std::uint32_t n_elems;
  void* data;
};
struct rknn_custom_op {
  using Step = int (*)(rknn_custom_op_context*, rknn_custom_op_tensor*, std::uint32_t, rknn_custom_op_tensor*,
                       std::uint32_t);
  std::uint32_t version, target;
  char op_type[256];
  char opencl[528];
  Step init, prepare, compute, compute_native;
  int (*destroy)(rknn_custom_op_context*);
};

namespace {

enum { fail = -1, bad_parameter = -5, bad_model = -6, bad_input = -8, bad_output = -9, other_chip = -13 };

[[gnu::used]] constexpr char banner[] = "librknnrt version: 2.3.2 (simulated)";

struct Binding {
  Memory* memory;
  rknn_tensor_attr attr;
};

struct Context : Counted {
  explicit Context(std::shared_ptr<const ModelFile> file)
      : network(std::move(file)), has_shapes(network.shapes.empty()) {}

  Network network;
  std::mutex in_use;
  Context* original = nullptr;
  bool has_shapes;
  bool has_run = false;
  bool holds_outputs = false;
  std::set<std::size_t> fed;
  std::map<rknn_tensor_mem*, std::unique_ptr<Memory>> memories;
  std::map<std::size_t, Binding> bound_inputs, bound_outputs;
  const rknn_custom_op* op = nullptr;  // Not a copy: nothing promises one.
  rknn_custom_op_context op_context{};
  float attribute = 0;
};

std::mutex contexts_mutex;
std::set<Context*> contexts;

int add(std::shared_ptr<const ModelFile> file, Context* original, std::uint64_t* handle) try {
  auto* context = new Context(std::move(file));
  context->original = original;
  const std::lock_guard lock(contexts_mutex);
  contexts.insert(context);
  *handle = reinterpret_cast<std::uint64_t>(context);
  return 0;
} catch (const Error& error) {
  note(error.what());
  return bad_model;
}

Context& context_of(std::uint64_t handle) {
  const std::lock_guard lock(contexts_mutex);
  require(contexts.contains(reinterpret_cast<Context*>(handle)), "a context must be alive");
  return *reinterpret_cast<Context*>(handle);
}

template <class Body>
int call(const char* function, std::uint64_t handle, Body body) {
  Context& context = context_of(handle);
  const std::unique_lock lock(context.in_use, std::try_to_lock);
  require(lock.owns_lock(), "a context is for one thread at a time");
  const auto injected = enter(function);
  return injected ? (*injected != 0 ? *injected : fail) : body(context);
}

template <class Answer>
int answer(void* result, std::uint32_t size, const Answer& value) {
  if (size != sizeof(Answer)) return bad_parameter;
  std::memcpy(result, &value, size);
  return 0;
}

int answer_attr(void* result, std::uint32_t size, const std::vector<rknn_tensor_attr>& attrs) {
  const std::uint32_t index = static_cast<rknn_tensor_attr*>(result)->index;
  return index < attrs.size() ? answer(result, size, attrs[index]) : bad_parameter;
}

int answer_shapes(void* result, std::uint32_t size, const Network& network) {
  if (network.shapes.empty() || size != sizeof(rknn_input_range)) return bad_parameter;
  auto& range = *static_cast<rknn_input_range*>(result);
  range.shape_number = network.shapes.size();
  range.fmt = network.inputs[0].fmt;
  range.n_dims = network.inputs[0].n_dims;
  for (std::size_t i = 0; i < network.shapes.size(); ++i)
    std::ranges::copy(network.shapes[i], range.dyn_range[i]);
  return 0;
}

int apply_op(Context& context, rknn_custom_op::Step step) {
  Network& network = context.network;
  Memory from(network.outputs[0].n_elems * 4, 64);
  Memory to(from.described.size, 64);
  rknn_tensor_attr attr = network.outputs[0];
  attr.type = RKNN_TENSOR_FLOAT32;
  rknn_custom_op_tensor input{attr, from.described};
  rknn_custom_op_tensor output{attr, to.described};
  const bool computes = step == context.op->compute;
  if (computes) std::memcpy(from.cached(), network.results[0].data, from.described.size);
  rknn_custom_op_context copy = context.op_context;  // Only what `init` sets is sure to be kept.
  const int status = step(computes ? &copy : &context.op_context, &input, 1, &output, 1);
  require(!computes || copy.priv_data == context.op_context.priv_data, "priv_data is set in init alone");
  if (computes) std::memcpy(network.results[0].data, to.cached(), to.described.size);
  return status;
}

int run(Context& context) {
  Network& network = context.network;
  for (const auto& [index, binding] : context.bound_inputs) {
    const Shape shape = shape_of(network.inputs[index]);
    binding.memory->flush();
    binding.memory->invalidate();  // Else a write of the value that a stale line holds would go unnoticed.
    Tensor pixels =
        Tensor::wrap(binding.memory->on_device(), binding.attr.size_with_stride, DataType::uint8, shape);
    const std::int64_t row = network.inputs[index].w_stride * shape[3];
    pixels.strides = {row * shape[1], row, shape[3], 1};
    network.feed(index, pixels);
    context.fed.insert(index);
  }
  if (!context.has_shapes || context.fed.size() != network.inputs.size()) return bad_input;
  if (network.file->has("op") && context.op == nullptr) return fail;
  network.run();
  if (context.op != nullptr && apply_op(context, context.op->compute) != 0) return fail;
  for (const auto& [index, binding] : context.bound_outputs)
    network.fetch(index, binding.memory->cached(), binding.attr.type == RKNN_TENSOR_FLOAT32);
  context.has_run = true;
  return 0;
}

}  // namespace

SIMULATED int rknn_init(std::uint64_t* handle, void* model, std::uint32_t size, std::uint32_t flags,
                        void* /*extension*/) {
  require(size > 0, "with a size of 0, the model is read as a path");
  if (const auto injected = enter(__func__)) return *injected != 0 ? *injected : fail;
  note("flags " + std::to_string(flags));
  auto file = ModelFile::parse({static_cast<char*>(model), size}, "RKNN");
  if (!file || file->get("compiler").find("version: 9.") != std::string::npos) return bad_model;
  if (file->get("target_platform", chip()) != chip()) return other_chip;
  return add(std::make_shared<ModelFile>(std::move(*file)), nullptr, handle);
}

SIMULATED int rknn_dup_context(std::uint64_t* from, std::uint64_t* to) {
  return call(__func__, *from, [&](Context& context) {
    const rknn_tensor_attr& input = context.network.inputs[0];
    require(input.n_dims < 2 || input.dims[0] == 1, "a batched context is not known to survive duplication");
    return context.network.shapes.empty() ? add(context.network.file, &context, to) : fail;
  });
}

SIMULATED int rknn_destroy(std::uint64_t handle) {
  Context* context = &context_of(handle);
  require(context->memories.empty(), "memory must be destroyed before its context");
  require(!context->holds_outputs, "outputs must be released");
  if (context->op != nullptr && context->op->destroy != nullptr) context->op->destroy(&context->op_context);
  {
    const std::lock_guard lock(contexts_mutex);
    require(std::ranges::count(contexts, context, &Context::original) == 0,
            "duplicates must be destroyed before their original");
    contexts.erase(context);
  }
  delete context;
  return enter(__func__) ? fail : 0;
}

SIMULATED int rknn_query(std::uint64_t handle, int command, void* result, std::uint32_t size) {
  return call(__func__, handle, [&](Context& context) -> int {
    const Network& network = context.network;
    std::array<char, 1024> custom{};
    network.file->get("custom_string").copy(custom.data(), custom.size());
    switch (command) {
      case 0:
        return answer(result, size,
                      rknn_input_output_num{static_cast<std::uint32_t>(network.inputs.size()),
                                            static_cast<std::uint32_t>(network.outputs.size())});
      case 1:
      case 8: return answer_attr(result, size, network.inputs);
      case 2: return answer_attr(result, size, network.outputs);
      case 5: return answer(result, size, rknn_sdk_version{"2.3.2 (simulated)", "0.9.8"});
      case 7: return answer(result, size, custom);
      case 13: return answer_shapes(result, size, network);
      case 15:
        return network.shapes.empty() || !context.has_shapes ? bad_parameter
                                                             : answer_attr(result, size, network.outputs);
      default: return bad_parameter;
    }
  });
}

SIMULATED int rknn_set_core_mask(std::uint64_t handle, std::uint32_t mask) {
  return call(__func__, handle, [&](Context& /*context*/) -> int {
    if (chip() != "rk3588" && chip() != "rk3576") return other_chip;
    if (mask > (chip() == "rk3588" ? 7U : 3U) || mask == 5 || mask == 6) return bad_parameter;
    note("cores " + std::to_string(mask));
    return 0;
  });
}

SIMULATED int rknn_set_input_shapes(std::uint64_t handle, std::uint32_t count, rknn_tensor_attr* attrs) {
  return call(__func__, handle, [&](Context& context) -> int {
    Network& network = context.network;
    if (count != network.inputs.size() || attrs->fmt != network.inputs[0].fmt ||
        std::ranges::count(network.shapes, shape_of(*attrs)) == 0)
      return bad_parameter;
    network.reshape(shape_of(*attrs));
    context.has_shapes = true;
    context.fed.clear();
    return 0;
  });
}

SIMULATED int rknn_inputs_set(std::uint64_t handle, std::uint32_t count, rknn_input* inputs) {
  return call(__func__, handle, [&](Context& context) -> int {
    require(context.bound_inputs.empty() && context.bound_outputs.empty(), "the two paths do not mix");
    Network& network = context.network;
    if (count != network.inputs.size()) return bad_parameter;
    for (const rknn_input& input : std::span(inputs, count)) {
      const rknn_tensor_attr& attr = network.inputs.at(input.index);
      const DataType type = type_of(input.type);
      if (input.pass_through != 0 || input.fmt != attr.fmt || input.size != attr.n_elems * size_of(type) ||
          !network.feed(input.index, Tensor::wrap(input.buf, input.size, type, shape_of(attr))))
        return bad_input;
      context.fed.insert(input.index);
    }
    return 0;
  });
}

SIMULATED int rknn_run(std::uint64_t handle, void* /*extension*/) { return call(__func__, handle, run); }

SIMULATED int rknn_outputs_get(std::uint64_t handle, std::uint32_t count, rknn_output* outputs,
                               void* /*extension*/) {
  return call(__func__, handle, [&](Context& context) -> int {
    require(!context.holds_outputs, "outputs must be released before they are got again");
    const Network& network = context.network;
    if (!context.has_run || count != network.outputs.size()) return bad_output;
    for (const rknn_output& output : std::span(outputs, count)) {
      const rknn_tensor_attr& attr = network.outputs.at(output.index);
      require(output.is_prealloc != 0, "only the caller's own buffers are simulated");
      if (output.size < (output.want_float != 0 ? attr.n_elems * 4 : attr.size)) return bad_output;
      network.fetch(output.index, output.buf, output.want_float != 0);
    }
    context.holds_outputs = true;
    return 0;
  });
}

SIMULATED int rknn_outputs_release(std::uint64_t handle, std::uint32_t /*count*/, rknn_output* /*outputs*/) {
  require(std::exchange(context_of(handle).holds_outputs, false),
          "only outputs that were got may be released");
  return enter(__func__) ? fail : 0;
}

SIMULATED rknn_tensor_mem* rknn_create_mem(std::uint64_t handle, std::uint32_t size) {
  rknn_tensor_mem* described = nullptr;
  call(__func__, handle, [&](Context& context) {
    auto memory = std::make_unique<Memory>(size, std::stoi(context.network.file->get("offset", "0")));
    described = &memory->described;
    context.memories[described] = std::move(memory);
    return 0;
  });
  return described;
}

SIMULATED int rknn_destroy_mem(std::uint64_t handle, rknn_tensor_mem* memory) {
  require(context_of(handle).memories.erase(memory) == 1,
          "memory must be destroyed once, through its own context");
  return enter(__func__) ? fail : 0;
}

SIMULATED int rknn_mem_sync(std::uint64_t handle, rknn_tensor_mem* memory, int direction) {
  return call(__func__, handle, [&](Context& context) {
    require(context.memories.contains(memory), "memory must belong to its context");
    if ((direction & 1) != 0) context.memories[memory]->flush();
    if ((direction & 2) != 0) context.memories[memory]->invalidate();
    return 0;
  });
}

SIMULATED int rknn_set_io_mem(std::uint64_t handle, rknn_tensor_mem* memory, rknn_tensor_attr* attr) {
  return call(__func__, handle, [&](Context& context) -> int {
    require(context.memories.contains(memory), "memory must belong to its context");
    const Network& network = context.network;
    const Binding binding{context.memories[memory].get(), *attr};
    const auto is_among = [&](const auto& attrs) {
      return attr->index < attrs.size() && std::strcmp(attrs[attr->index].name, attr->name) == 0;
    };
    if (!network.shapes.empty()) return bad_parameter;
    if (is_among(network.inputs)) {
      const rknn_tensor_attr& own = network.inputs[attr->index];
      if (own.type != RKNN_TENSOR_INT8 || attr->type != RKNN_TENSOR_UINT8 || attr->fmt != RKNN_TENSOR_NHWC ||
          attr->pass_through != 0 || memory->size < own.size_with_stride)
        return bad_parameter;
      context.bound_inputs[attr->index] = binding;
      return 0;
    }
    if (!is_among(network.outputs) ||
        (attr->type != RKNN_TENSOR_FLOAT32 && attr->type != network.outputs[attr->index].type) ||
        memory->size < attr->n_elems * size_of(type_of(attr->type)))
      return bad_parameter;
    context.bound_outputs[attr->index] = binding;
    return 0;
  });
}

SIMULATED int rknn_register_custom_ops(std::uint64_t handle, rknn_custom_op* ops, std::uint32_t count) {
  return call(__func__, handle, [&](Context& context) -> int {
    for (const rknn_custom_op& op : std::span(ops, count)) {
      if (op.version != 1 || op.target != 1 || op.compute == nullptr || op.compute_native != nullptr ||
          op.op_type != context.network.file->get("op"))
        return bad_parameter;
      context.op = &op;
      context.op_context.internal_ctx = handle;
      if (op.init != nullptr && apply_op(context, op.init) != 0) return fail;
    }
    return 0;
  });
}

SIMULATED void rknn_custom_op_get_op_attr(rknn_custom_op_context* op, const char* name,
                                          rknn_custom_op_attr* attribute) {
  Context& context = context_of(op->internal_ctx);
  const std::string value = context.network.file->get(std::string("op.") + name);
  if (value.empty()) return;
  context.attribute = std::stof(value);
  *attribute = {"", RKNN_TENSOR_FLOAT32, 1, &context.attribute};
}
