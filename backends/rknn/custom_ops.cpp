#include "custom_ops.h"

#include <mutex>
#include <new>
#include <utility>

#include "core/data/tensor.h"
#include "core/error.h"

namespace inferry::rknn {
namespace {

constexpr std::size_t most_ops = 64;

/// A callback gets no pointer of ours and is not told its op, so each op type needs a function of its own.
/// The runtime does not say on which thread it calls them, so what they stand for is process-wide.
struct Slot {
  const Api* api = nullptr;
  const OpLibrary* library = nullptr;
  const inferry_op* op = nullptr;
};

std::mutex slots_mutex;
std::array<Slot, most_ops> slots;  // One that is taken stays as it is, and is read without the lock.

void release_slot(Slot* slot) {
  const std::lock_guard lock(slots_mutex);
  *slot = {};
}

Slot* take_slot(const Slot& slot) {
  const std::lock_guard lock(slots_mutex);
  auto* free = std::ranges::find(slots, nullptr, &Slot::op);
  if (free == slots.end()) fail("the open RKNN models have over {} kinds of custom op; close some", most_ops);
  *free = slot;
  return free;
}

/// Where an op leaves its failure, while this thread runs a context.
thread_local std::string* op_failure = nullptr;

/// The file has its strings terminated, and its JSON has them quoted.
bool names(std::string_view model, const std::string& word) {
  const auto is_edge = [&](std::size_t at) {
    return at < model.size() && (model[at] == '\0' || model[at] == '"');
  };
  for (std::size_t at = 1; (at = model.find(word, at)) != std::string_view::npos; ++at) {
    if (is_edge(at - 1) && is_edge(at + word.size())) return true;
  }
  return false;
}

Attributes attributes_of(const Api& api, const inferry_op& op, OpContext& context) {
  Attributes attributes;
  for (const inferry_attribute& declared : std::span(op.attributes, op.attribute_count)) {
    OpAttribute stored{};
    api.op_attribute(&context, declared.name, &stored);
    const auto type = from_rknn(stored.type);
    if (stored.count == 0 || stored.data == nullptr || !type) continue;
    Attribute& value = attributes[declared.name];
    const auto* text = static_cast<const char*>(stored.data);
    std::vector<double> numbers;
    for (std::size_t i = 0; declared.kind != INFERRY_STRING && i < stored.count; ++i)
      numbers.push_back(load_value(text + i * size_of(*type), *type, std::nullopt));
    switch (declared.kind) {
      case INFERRY_STRING: value = std::string(text, std::find(text, text + stored.count, '\0')); break;
      case INFERRY_INT: value = static_cast<std::int64_t>(numbers[0]); break;
      case INFERRY_FLOAT: value = numbers[0]; break;
      case INFERRY_INTS: value = std::vector<std::int64_t>(numbers.begin(), numbers.end()); break;
      default: value = numbers;
    }
  }
  return attributes;
}

/// One node of one context, which only that context's thread runs.
class Node final : public OpRuntime {
 public:
  void compute(const Slot& slot, OpContext& context, std::span<OpTensor> inputs,
               std::span<OpTensor> outputs) {
    shapes_.resize(inputs.size());
    views_.resize(inputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const TensorAttr& attr = inputs[i].attr;
      const DataType type = plain_type(*slot.op, attr);
      shapes_[i].assign(attr.dims, attr.dims + std::min<std::size_t>(attr.rank, max_rank));
      views_[i] = {"",
                   static_cast<int>(type),
                   INFERRY_ANY_LAYOUT,
                   shapes_[i].size(),
                   shapes_[i].data(),
                   inputs[i].memory.data(),
                   attr.elements * size_of(type),
                   0,
                   0};
    }
    if (!kernel_)
      kernel_ = slot.library->set_up(*slot.op, attributes_of(*slot.api, *slot.op, context), views_);
    if (outputs.size() != kernel_->output_count())
      fail("{}: the model gives it {} outputs", kernel_->title(), outputs.size());
    op_ = slot.op;
    outputs_ = outputs;
    kernel_->run(views_, *this);
  }

  void* output(std::size_t index, std::span<const std::int64_t> shape) override {
    const TensorAttr& attr = outputs_[index].attr;
    std::int64_t elements = 1;
    for (const std::int64_t axis : shape) elements *= axis;
    if (elements != attr.elements || static_cast<int>(plain_type(*op_, attr)) != views_[0].type) {
      fail("{}: its output is {}, but the model was converted with {}; correct shape_infer and convert again",
           kernel_->title(), format_shape({shape.begin(), shape.end()}), format_shape(shape_of(attr)));
    }
    return outputs_[index].memory.data();
  }

 private:
  /// The runtime is known to give float32 in ONNX's order. Anything else would be computed wrongly.
  static DataType plain_type(const inferry_op& op, const TensorAttr& attr) {
    const auto type = from_rknn(attr.type);
    const bool is_quantized = type && !is_float(*type) && size_of(*type) <= 2 && attr.scheme != Scheme::none;
    if (!type || is_quantized || attr.order == Order::nhwc || attr.order == Order::nc1hwc2)
      fail("the op {} was given a quantized or reordered tensor; convert the model with the op lowered",
           op.name);
    return *type;
  }

  const inferry_op* op_ = nullptr;
  std::shared_ptr<const OpKernel> kernel_;
  std::vector<Shape> shapes_;
  std::vector<inferry_tensor> views_;
  std::span<OpTensor> outputs_;
};

int compute_in(const Slot& slot, OpContext& context, std::span<OpTensor> inputs,
               std::span<OpTensor> outputs) {
  try {
    if (context.ours == nullptr) fail("the runtime did not initialise the op {}", slot.op->name);
    static_cast<Node*>(context.ours)->compute(slot, context, inputs, outputs);
    return success;
  } catch (const std::exception& error) {
    if (op_failure != nullptr) *op_failure = error.what();
    if (op_failure == nullptr) slot.api->log(LogLevel::error, "rknn", error.what());
    return failure;
  }
}

template <std::size_t... Index>
constexpr std::array<OpCallback, most_ops> callbacks_for(std::index_sequence<Index...> /*indices*/) {
  return {[](OpContext* context, OpTensor* inputs, std::uint32_t input_count, OpTensor* outputs,
             std::uint32_t output_count) {
    return compute_in(slots[Index], *context, {inputs, input_count}, {outputs, output_count});
  }...};
}

CustomOp table_for(const std::string& type, std::size_t slot) {
  static constexpr auto callbacks = callbacks_for(std::make_index_sequence<most_ops>());
  CustomOp table{};
  table.version = 1;
  table.target = op_on_cpu;
  type.copy(table.type, sizeof(table.type) - 1);
  table.init = [](OpContext* context, OpTensor*, std::uint32_t, OpTensor*, std::uint32_t) -> int {
    context->ours = new (std::nothrow) Node;  // Nothing says that the runtime keeps what a later call sets.
    return context->ours != nullptr ? success : out_of_memory;
  };
  table.compute = callbacks.at(slot);
  table.destroy = [](OpContext* context) -> int {
    delete static_cast<Node*>(std::exchange(context->ours, nullptr));
    return success;
  };
  return table;
}

}  // namespace

CustomOps::CustomOps(const Api& api, const OpLibrary& library, std::string_view model) : api_(api) {
  for (const inferry_op* op : library.all()) {
    for (const std::string& type : {"cst" + std::string(op->name), std::string(op->name)}) {
      const auto is_taken = [&](const CustomOp& table) { return text_of(table.type) == type; };
      if ((type == op->name && !library.is_given(type)) || !names(model, type) ||
          std::ranges::any_of(tables_, is_taken))
        continue;
      if (!api.register_ops || !api.op_attribute)
        fail("it has the custom op {}, which needs librknnrt.so 1.6 or later; update that", type);
      const std::shared_ptr<Slot> slot(take_slot({&api, &library, op}), release_slot);
      slots_.push_back(slot);
      tables_.push_back(table_for(type, slot.get() - slots.data()));
      api.debug("registering the custom op " + type);
    }
  }
}

void CustomOps::register_with(Handle context) {
  if (!empty()) must(api_.register_ops, context, tables_.data(), static_cast<std::uint32_t>(tables_.size()));
}

void CustomOps::run(Handle context) const {
  std::string reason;
  op_failure = &reason;
  const int status = api_.run(context, nullptr);
  op_failure = nullptr;
  if (!reason.empty()) fail("{}", reason);
  if (status != success)
    fail("rknn_run failed: {}{}", explain(status),
         status == failure ? "; if the model has custom ops, load their plugins with -p" : "");
}

}  // namespace inferry::rknn
