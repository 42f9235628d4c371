// An execution context. It only queues work, for which it holds the caller to the profile and to the GPU's
// memory.
#include <cstring>
#include <utility>

#include "engine.h"
#include "schedule.h"

namespace inferry::simulator::trt {
namespace {

using Addresses = std::map<std::string, void*>;

std::size_t bytes_in(const TensorInfo& info) { return Tensor{info}.byte_size(); }

/// As TF32 and half precision round what they multiply.
void keep_ten_bits(const Tensor& tensor) {
  if (tensor.type != DataType::float32) return;
  for (float& value : tensor.values<float>()) {
    std::uint32_t bits = 0;
    std::memcpy(&bits, &value, sizeof(bits));
    bits = (bits + 0x1000U) & ~0x1FFFU;
    std::memcpy(&value, &bits, sizeof(bits));
  }
}

/// Outputs that have no address stay in the session.
void compute(Session& session, const Addresses& addresses, bool rounds) {
  for (const Tensor& input : session.inputs()) {
    std::copy_n(static_cast<const std::byte*>(addresses.at(input.name)), input.byte_size(),
                static_cast<std::byte*>(input.data));
    if (rounds) keep_ten_bits(input);
  }
  session.execute();
  for (const Tensor& output : session.outputs()) {
    if (addresses.contains(output.name))
      std::copy_n(static_cast<const std::byte*>(output.data), output.byte_size(),
                  static_cast<std::byte*>(addresses.at(output.name)));
  }
}

/// What a context has for one set of shapes. Queued work and graphs refer to it.
struct Shaped {
  Shaped(const onnx::ModelProto& plan, const Tensors& inputs) : schedule(plan, inputs) {}

  void* allocate(std::size_t size) {
    return memory.emplace_back(gpu::allocate(size), [](void* block) { gpu::release(block); }).get();
  }

  Schedule schedule;
  std::vector<std::shared_ptr<void>> memory;
  Addresses inner;
  std::map<int, void*> workspaces;
  bool has_run = false;
};

class ExecutionContext final : public nv::IExecutionContext, Counted {
 public:
  explicit ExecutionContext(const LoadedPlan& engine) : engine_(engine), lifeline_(engine.lifeline.held) {
    for (const onnx::ValueInfoProto& input : graph().input()) inputs_[input.name()] = info_of(input);
    check_memory();
    for (const auto& [place, plugin] : engine.plugins) {
      plugins_[place].reset(running(*plugin).attachToContext(nullptr));
      if (!plugins_[place]) fail("a plugin could not be attached");
    }
  }

  bool setInputShape(const char* name, const nv::Dims& dims) override {
    return call(engine_.logger, __func__, [&] {
      const Shape shape = to_shape(dims);
      const onnx::ValueInfoProto& input = engine_.tensor(name);
      if (!std::ranges::equal(profile_shape(engine_.plan, input, 0), shape, std::less_equal{}) ||
          !std::ranges::equal(shape, profile_shape(engine_.plan, input, 2), std::less_equal{}))
        fail("{} is outside the profile", format_shape(shape));
      if (std::exchange(inputs_.at(name).shape, shape) != shape) shaped_.reset();
      return true;
    });
  }

  bool setTensorAddress(const char* name, void* address) override {
    return call(engine_.logger, __func__, [&] {
      if (reinterpret_cast<std::uintptr_t>(address) % 256 != 0) fail("the memory is not aligned");
      addresses_[engine_.tensor(name).name()] = address;
      return true;
    });
  }

  bool setOutputAllocator(const char* name, nv::IOutputAllocator* allocator) override {
    return call(engine_.logger, __func__, [&] {
      allocators_[engine_.tensor(name).name()] = allocator;
      return true;
    });
  }

  nv::Dims getTensorShape(const char* name) override {
    const auto dims = [&] {
      return to_dims(is_late(name) ? info_of(engine_.tensor(name)).shape
                                   : shaped().schedule.tensors.at(name).shape);
    };
    return call(engine_.logger, __func__, dims, nv::Dims{-1, {}});
  }

  bool enqueueV3(cudaStream_t stream) override {
    require(stream != nullptr && gpu::current() == engine_.gpu,
            "a context runs on a stream of the engine's GPU");
    return call(engine_.logger, __func__, [&] {
      Shaped& now = shaped();
      if (gpu::is_capturing(stream) && (!now.has_run || !setting_of(engine_.plan, "dla").empty()))
        fail("a graph can hold neither a DLA's work nor the first execution of a shape");
      const Addresses all = checked_addresses(now);
      for (std::size_t i = 0; i < now.schedule.steps.size(); ++i) {
        if (!now.schedule.steps[i].session) {
          enqueue_plugin(now, now.schedule.steps[i].node, all, stream);
          continue;
        }
        const bool rounds = !setting_of(engine_.plan, "rounds").empty();
        gpu::enqueue(stream, [weak = std::weak_ptr(shaped_), i, all, rounds] {
          require(!weak.expired(), "a context keeps its shapes while its work is queued or in a graph");
          compute(*weak.lock()->schedule.steps[i].session, all, rounds);
        });
      }
      if (has_late_shapes(graph())) deliver_late_outputs(*now.schedule.steps.back().session, stream);
      now.has_run = true;
      return true;
    });
  }

 private:
  const onnx::GraphProto& graph() const { return engine_.plan.graph(); }

  /// A context takes its memory at once. SIMULATOR_CONTEXT_BYTES is the largest input that there is room for.
  void check_memory() const {
    const std::optional<std::string> room = environment("SIMULATOR_CONTEXT_BYTES");
    for (const onnx::ValueInfoProto& input : graph().input()) {
      const TensorInfo largest{.type = info_of(input).type, .shape = profile_shape(engine_.plan, input, 2)};
      if (room && bytes_in(largest) > std::stoull(*room)) fail("it is out of memory");
    }
  }

  bool is_late(const std::string& name) const {
    return !engine_.is_input(name) && has_late_shapes(graph()) &&
           !is_static(info_of(engine_.tensor(name)).shape);
  }

  void check_input_shapes() const {
    std::map<std::string, std::int64_t> named;
    for (const onnx::ValueInfoProto& input : graph().input()) {
      const Shape& shape = inputs_.at(input.name()).shape;
      if (!is_static(shape)) fail("the shape of {} is not set", input.name());
      for (int axis = 0; axis < std::ssize(shape); ++axis) {
        const std::string& name = input.type().tensor_type().shape().dim(axis).dim_param();
        if (!name.empty() && named.try_emplace(name, shape[axis]).first->second != shape[axis])
          fail("the axes named {} differ", name);
      }
    }
  }

  Shaped& shaped() {
    if (shaped_) return *shaped_;
    check_input_shapes();
    shaped_ = std::make_shared<Shaped>(engine_.plan, inputs_);
    for (const auto& [name, info] : shaped_->schedule.tensors) {
      const auto is_it = [&wanted = name](const onnx::ValueInfoProto& output) {
        return output.name() == wanted;
      };
      if (!engine_.is_input(name) && std::ranges::none_of(graph().output(), is_it))
        shaped_->inner[name] = shaped_->allocate(bytes_in(info));
    }
    for (const auto& [place, plugin] : plugins_)
      shaped_->workspaces[place] = shaped_->allocate(attribute_of(graph().node(place), "workspace")->i());
    return *shaped_;
  }

  Addresses checked_addresses(const Shaped& now) const {
    Addresses all = now.inner;
    for (const auto& [name, info] : now.schedule.tensors) {
      if (all.contains(name) || (is_late(name) && allocators_.contains(name))) continue;
      if (!addresses_.contains(name) || is_late(name)) fail("{} has no memory", name);
      require(gpu::place_of(addresses_.at(name), bytes_in(info)) == gpu::Place::device,
              "tensors lie on the GPU");
      all[name] = addresses_.at(name);
    }
    return all;
  }

  void enqueue_plugin(const Shaped& now, int place, const Addresses& all, cudaStream_t stream) {
    const Node& node = graph().node(place);
    std::vector<nv::PluginTensorDesc> described;
    std::vector<void*> memory;
    for (const auto* names : {&node.input(), &node.output()}) {
      for (const std::string& name : *names) {
        const TensorInfo& info = now.schedule.tensors.at(name);
        described.push_back({to_dims(info.shape), to_nv_type(info.type), nv::TensorFormat::kLINEAR, 1});
        memory.push_back(all.at(name));
      }
    }
    nv::IPluginV3OneRuntime& plugin = running(*plugins_.at(place));
    const int inputs = node.input_size();
    if (!now.has_run &&
        plugin.onShapeChange(described.data(), inputs, &described[inputs], node.output_size()) != 0)
      fail("the plugin of {} refuses its shapes", node.name());
    if (plugin.enqueue(described.data(), &described[inputs], memory.data(), &memory[inputs],
                       now.workspaces.at(place), stream) != 0)
      fail("the plugin of {} failed", node.name());
  }

  /// The host must wait to learn their shapes.
  void deliver_late_outputs(const Session& session, cudaStream_t stream) {
    if (!gpu::finish(stream)) fail("a graph cannot hold shapes that depend on values");
    for (const Tensor& output : session.outputs()) {
      if (!is_late(output.name)) continue;
      nv::IOutputAllocator& allocator = *allocators_.at(output.name);
      const std::size_t size = output.byte_size();
      void* memory = allocator.reallocateOutputAsync(output.name.c_str(), nullptr, size + 1, 256, stream);
      if (memory == nullptr) fail("{} got no memory", output.name);
      require(gpu::place_of(memory, size + 1) == gpu::Place::device, "tensors lie on the GPU");
      allocator.notifyShape(output.name.c_str(), to_dims(output.shape));
      gpu::enqueue(stream, [memory, size, kept = output.clone()] {
        std::copy_n(static_cast<const std::byte*>(kept.data), size, static_cast<std::byte*>(memory));
      });
    }
  }

  const LoadedPlan& engine_;
  std::shared_ptr<int> lifeline_;
  std::map<int, Plugin> plugins_;
  Tensors inputs_;
  Addresses addresses_;
  std::map<std::string, nv::IOutputAllocator*> allocators_;
  std::shared_ptr<Shaped> shaped_;
};

}  // namespace

nv::IExecutionContext* create_context(const LoadedPlan& engine) { return new ExecutionContext(engine); }

}  // namespace inferry::simulator::trt
