// One worker's context, on the zero-copy path where the model allows it and on the copying path otherwise.
#include <array>
#include <map>

#include "core/data/tensor.h"
#include "core/error.h"
#include "network.h"
#include "rga_input.h"

namespace inferry::rknn {
namespace {

/// A context's hold on the least busy of some cores. The NPU is one for all the process's models.
class CoreLease {
 public:
  explicit CoreLease(const std::vector<std::uint32_t>& masks) {
    const std::lock_guard lock(mutex_);
    if (!masks.empty())
      mask_ = std::ranges::min(masks, {}, [](std::uint32_t mask) { return contexts_[mask]; });
    ++contexts_[mask_];
  }
  CoreLease(const CoreLease&) = delete;
  CoreLease& operator=(const CoreLease&) = delete;
  ~CoreLease() {
    const std::lock_guard lock(mutex_);
    --contexts_[mask_];
  }

  std::uint32_t mask() const { return mask_; }

 private:
  static inline std::mutex mutex_;
  static inline std::array<int, 8> contexts_{};  ///< By mask; no NPU has more than three cores.
  std::uint32_t mask_ = 0;
};

class Context : public runtime::Context {
 public:
  explicit Context(Network& network)
      : network_(network), api_(network.api), cores_(network.core_masks), handle_(network.open()) {
    if (cores_.mask() == 0) return;
    const int status = api_.set_cores ? api_.set_cores(handle_->get(), cores_.mask()) : failure;
    if (status != success)
      api_.log(LogLevel::warning, "rknn",
               "the driver chooses the core, for rknn_set_core_mask failed: " + explain(status));
  }

  void view_output(std::size_t index, Tensor& tensor) override {
    const Tensor& output = outputs_.at(network_.picked[index]);
    tensor.shape = output.shape;
    tensor.data = output.data;
  }

 protected:
  Network& network_;
  const Api& api_;
  CoreLease cores_;
  std::unique_ptr<OwnedHandle> handle_;
  std::vector<Tensor> outputs_;
};

class CopyingContext final : public Context {
 public:
  explicit CopyingContext(Network& network)
      : Context(network), inputs_(network.inputs.size()), given_(inputs_.size()) {
    expect_outputs(network.output_attrs);
  }

  void lend_input(std::size_t index, Tensor& tensor) override {
    const bool is_transposed = network_.is_transposed(index);
    const Shape shape = is_transposed ? channels_last(tensor.shape) : tensor.shape;
    network_.check_shape(index, shape);  // A refusal here is of this input alone, and not of the model.
    const Tensor& stored = inputs_[index] = Tensor::allocate({.type = tensor.type, .shape = shape});
    tensor.data = stored.data;
    tensor.owner = stored.owner;
    if (is_transposed) tensor.strides = channels_first(stored.strides);
    given_[index] = {static_cast<std::uint32_t>(index),
                     tensor.data,
                     static_cast<std::uint32_t>(tensor.byte_size()),
                     0,
                     to_rknn(tensor.type),
                     network_.input_attrs[index].order};
    shapes_are_set_ = false;
  }

  void execute() override {
    if (!network_.shape_sets.empty() && !shapes_are_set_) set_shapes();
    const Handle context = handle_->get();
    const auto count = static_cast<std::uint32_t>(taken_.size());
    must(api_.set_inputs, context, static_cast<std::uint32_t>(given_.size()), given_.data());
    network_.ops.run(context);
    for (std::uint32_t i = 0; i < count; ++i) {  // Anew each time: a release may clear them.
      const Tensor& output = outputs_[i];
      taken_[i] = {output.type == DataType::float32, 1, i, output.data,
                   static_cast<std::uint32_t>(output.byte_size())};
    }
    must(api_.get_outputs, context, count, taken_.data(), nullptr);
    must(api_.release_outputs, context, count, taken_.data());
  }

 private:
  void expect_outputs(const std::vector<TensorAttr>& attrs) {
    outputs_.resize(attrs.size());
    taken_.resize(attrs.size());
    for (std::size_t i = 0; i < attrs.size(); ++i) {
      if (outputs_[i].data == nullptr || outputs_[i].shape != shape_of(attrs[i]))
        outputs_[i] = Tensor::allocate({.type = network_.all_outputs[i].type, .shape = shape_of(attrs[i])});
    }
  }

  void set_shapes() {
    std::vector<Shape> shapes;
    for (const Tensor& input : inputs_) shapes.push_back(input.shape);
    expect_outputs(network_.use_shapes(*handle_, shapes));
    shapes_are_set_ = true;
  }

  std::vector<Tensor> inputs_;
  std::vector<Input> given_;
  std::vector<Output> taken_;
  bool shapes_are_set_ = false;
};

/// Pictures are written straight into the NPU's memory, by RGA or by the processor. The runtime flushes the
/// caches around each run.
class ZeroCopyContext final : public Context {
 public:
  static bool suits(const Network& network) {
    const Api& api = network.api;
    const auto is_int8 = [](const TensorAttr& attr) { return attr.type == Type::int8; };
    const auto is_pixels = [](const TensorInfo& input) {
      return input.type == DataType::uint8 && input.layout == Layout::nhwc;
    };
    return network.prefers_zero_copy && network.shape_sets.empty() && api.create_memory &&
           api.destroy_memory && api.bind_memory && std::ranges::all_of(network.input_attrs, is_int8) &&
           std::ranges::all_of(network.inputs, is_pixels);
  }

  explicit ZeroCopyContext(Network& network) : Context(network) {
    for (std::size_t i = 0; i < network.inputs.size(); ++i) {
      TensorAttr attr = handle_->tensor(Query::native_input, i);
      Tensor& input = inputs_.emplace_back(Tensor{network.inputs[i]});
      if (attr.order != Order::nhwc || shape_of(attr) != input.shape)
        fail("the NPU stores its input in blocks");
      const std::int64_t pixel = input.shape[3];
      const std::int64_t row = std::max<std::int64_t>(attr.row_pixels, input.shape[2]) * pixel;
      input.strides = {row * input.shape[1], row, pixel, 1};
      if (input.shape[0] * input.strides[0] > attr.padded_size ||
          (input.shape[0] > 1 && input.shape[0] * input.strides[0] != attr.padded_size))
        fail("the NPU pads its input in a way that inferry does not know");
      attr.type = Type::uint8;
      attr.pass_through = 0;
      input.data = bind(attr, attr.padded_size);
      std::fill_n(static_cast<std::byte*>(input.data), attr.padded_size, std::byte{});
      if (network.rga != nullptr)
        by_rga_.try_emplace(i, *network.rga, api_, network.board, handle_->get(), *memories_.back(), input);
    }
    // Bound with their ordinary attributes, outputs arrive dense and in ONNX's order. The CPU must not write
    // to them: its cache would later overwrite the NPU's results.
    for (TensorAttr attr : network.output_attrs) {
      Tensor& output = outputs_.emplace_back(
          Tensor{{.type = network.all_outputs[outputs_.size()].type, .shape = shape_of(attr)}});
      attr.type = to_rknn(output.type);
      output.data = bind(attr, std::max(static_cast<std::uint32_t>(output.byte_size()), attr.padded_size));
    }
  }

  void lend_input(std::size_t index, Tensor& tensor) override { tensor = inputs_[index]; }
  void execute() override { network_.ops.run(handle_->get()); }

  void refill_input(std::size_t index) override {
    if (!by_rga_.empty()) by_rga_.at(index).refill();
  }
  bool preprocess(std::size_t index, std::size_t item, const Frame& picture,
                  const ImageTransform& transform) override {
    return !by_rga_.empty() && by_rga_.at(index).write(item, picture, transform, copied_bytes);
  }
  void fetch_input(std::size_t index) override { by_rga_.at(index).synchronise(); }

 private:
  void* bind(TensorAttr& attr, std::uint32_t size) {
    const Handle context = handle_->get();
    Memory* memory = api_.create_memory(context, size);
    if (memory == nullptr) fail("rknn_create_mem failed");
    memories_.emplace_back(memory,
                           [&api = api_, context](Memory* owned) { api.destroy_memory(context, owned); });
    must(api_.bind_memory, context, memory, &attr);
    return memory->data();
  }

  std::vector<Tensor> inputs_;
  std::vector<std::shared_ptr<Memory>> memories_;  // They go before the base's handle.
  std::map<std::size_t, RgaInput> by_rga_;         // And these before them.
};

}  // namespace

std::unique_ptr<runtime::Context> Network::create_context() {
  if (ZeroCopyContext::suits(*this)) {
    try {
      auto context = std::make_unique<ZeroCopyContext>(*this);
      api.debug("a context takes the zero-copy path");
      return context;
    } catch (const Error& error) {
      api.log(LogLevel::info, "rknn",
              fmt::format("tensors are copied to and from the NPU, for {}", error.what()));
    }
  }
  return std::make_unique<CopyingContext>(*this);
}

}  // namespace inferry::rknn
