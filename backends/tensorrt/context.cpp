// One worker's execution context, stream and buffers. The caller works in pinned memory.
#include <deque>

#include "core/data/tensor.h"
#include "core/error.h"
#include "cuda/memory.h"
#include "cuda/picture_job.h"
#include "engine.h"

namespace inferry::tensorrt {
namespace {

struct Port {
  Port(const Engine& engine, TensorInfo info, bool is_in_plan)
      : tensor{std::move(info)}, is_copied(is_in_plan && !engine.is_on_host(tensor.name)) {}

  /// Gives it memory for that shape, and returns the address for TensorRT.
  void* reserve(const Shape& shape) {
    tensor.shape = shape;
    tensor.data = pinned.reserve(tensor.byte_size());
    return is_copied ? device.reserve(tensor.byte_size()) : tensor.data;
  }

  Tensor tensor;
  bool is_copied;  ///< TensorRT keeps tensors that hold shapes on the host.
  cuda::PinnedBuffer pinned;
  cuda::DeviceBuffer device;
};

struct InputPort : Port {
  using Port::Port;
  std::vector<bool> is_prepared;  ///< For each item of the batch, whether the GPU has it already.
};

/// An output whose shape depends on values gets its memory while the network runs.
struct OutputPort final : Port, nv::IOutputAllocator {
  using Port::Port;

  void* reallocateOutputAsync(const char* /*name*/, void* /*current*/, std::uint64_t size,
                              std::uint64_t /*alignment*/, cudaStream_t /*stream*/) noexcept override {
    try {
      return is_copied ? device.reserve(size) : pinned.reserve(size);
    } catch (const std::exception&) {
      return nullptr;  // TensorRT reports it.
    }
  }
  void notifyShape(const char* /*name*/, const nv::Dims& dims) noexcept override { found = dims; }

  bool is_allocated_late = false;
  std::optional<nv::Dims> found;
};

class Context final : public runtime::Context {
 public:
  explicit Context(Engine& engine) : engine_(engine), execution_(engine.create_execution()) {
    for (const TensorInfo& input : engine.inputs)
      inputs_.emplace_back(engine, input, engine.ranges.contains(input.name));
    for (const TensorInfo& output : engine.all_outputs) {
      OutputPort& port = outputs_.emplace_back(engine, output, true);
      if (!is_static(output.shape)) continue;
      port.reserve(output.shape);
      std::fill_n(port.pinned.data(), port.tensor.byte_size(), std::byte{});
    }
  }
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() override { stream_.drain(); }

  void lend_input(std::size_t index, Tensor& tensor) override {
    select_gpu();
    InputPort& input = inputs_[index];
    const auto range = engine_.ranges.find(tensor.name);
    const bool is_in_plan = range != engine_.ranges.end();
    if (is_in_plan && !range->second.holds(tensor.shape)) {
      fail("the engine takes \"{}\" {}, and not {}; build it with --set tensorrt.min, max or max_batch",
           tensor.name, range->second.describe(), format_shape(tensor.shape));
    }
    void* address = input.reserve(tensor.shape);
    tensor.data = input.tensor.data;
    std::fill_n(input.pinned.data(), tensor.byte_size(), std::byte{});
    input.is_prepared.assign(tensor.shape.size() == 4 ? tensor.shape[0] : 0, false);
    if (is_in_plan && !(execution_->setInputShape(tensor.name.c_str(), dims_of(tensor.shape)) &&
                        execution_->setTensorAddress(tensor.name.c_str(), address)))
      engine_.logger.fail("it refused the input " + tensor.name);
    outputs_are_placed_ = false;
  }

  void refill_input(std::size_t index) override {
    std::fill(inputs_[index].is_prepared.begin(), inputs_[index].is_prepared.end(), false);
  }

  bool preprocess(std::size_t index, std::size_t item, const Frame& picture,
                  const ImageTransform& transform) override {
    InputPort& input = inputs_[index];
    const bool is_half = input.tensor.type == DataType::float16;
    const bool is_top_down =
        std::ranges::none_of(picture.planes, [](const Plane& plane) { return plane.stride < 0; });
    if (!engine_.preprocesses || !input.is_copied || !is_top_down ||
        !(is_half || input.tensor.type == DataType::float32))
      return false;
    std::optional<cuda::PictureJob> job = cuda::plan_picture(picture, transform, input.tensor.shape);
    if (!job) return false;
    select_gpu();
    upload_picture(*job);
    cuda::launch_preprocess(
        *job, input.device.data() + item * (input.tensor.byte_size() / input.is_prepared.size()), is_half,
        stream_.get());
    input.is_prepared.at(item) = true;
    return true;
  }

  void execute() override {
    select_gpu();
    if (!outputs_are_placed_) place_outputs();
    for (const InputPort& input : inputs_) upload(input);
    for (OutputPort& output : outputs_) output.found.reset();
    if (!execution_->enqueueV3(stream_.get())) engine_.logger.fail("it could not execute");
    for (const std::size_t index : engine_.picked) download(outputs_[index]);
    cuda::wait_for(stream_.get());
  }

  void view_output(std::size_t index, Tensor& tensor) override {
    const Tensor& output = outputs_[engine_.picked[index]].tensor;
    tensor.shape = output.shape;
    tensor.data = output.data;
  }

 private:
  /// The current GPU belongs to the thread, and a session may move between threads.
  void select_gpu() const { cuda::select_gpu(engine_.gpu); }

  /// Only the stored planes cross the bus. A copy from ordinary memory has read its source when it returns.
  void upload_picture(cuda::PictureJob& job) {
    const auto row_size = [](const cuda::StoredPlane& plane) {
      return static_cast<std::size_t>(plane.across.length) * plane.channels;
    };
    std::size_t size = 0;
    for (const cuda::StoredPlane& plane : job.planes) size += row_size(plane) * plane.down.length;
    auto* next = reinterpret_cast<std::uint8_t*>(picture_.reserve(size));
    for (cuda::StoredPlane& plane : job.planes) {
      const std::size_t row = row_size(plane);
      if (row == 0) continue;
      cuda::upload_rows(next, plane.data, plane.stride, row, plane.down.length, stream_.get());
      plane.data = next;
      plane.stride = static_cast<std::ptrdiff_t>(row);
      next += row * plane.down.length;
    }
  }

  void upload(const InputPort& input) const {
    if (!input.is_copied) return;
    const bool is_whole = std::ranges::count(input.is_prepared, true) == 0;
    const std::size_t parts = is_whole ? 1 : input.is_prepared.size();
    const std::size_t size = input.tensor.byte_size() / parts;
    for (std::size_t part = 0; part < parts; ++part) {
      if (is_whole || !input.is_prepared[part])
        cuda::copy(input.device.data() + part * size, input.pinned.data() + part * size, size, stream_.get());
    }
  }

  void place_outputs() {
    for (OutputPort& output : outputs_) {
      const char* name = output.tensor.name.c_str();
      const nv::Dims dims = execution_->getTensorShape(name);
      if (dims.nbDims < 0)
        engine_.logger.fail("it cannot work out the shape of " + output.tensor.name,
                            "check that the inputs' shapes fit each other");
      output.is_allocated_late = !is_static(shape_of(dims));
      if (!(output.is_allocated_late ? execution_->setOutputAllocator(name, &output)
                                     : execution_->setTensorAddress(name, output.reserve(shape_of(dims)))))
        engine_.logger.fail("it refused the output " + output.tensor.name);
    }
    // Where an input's values decide shapes, they may change with any execution.
    outputs_are_placed_ = std::ranges::all_of(inputs_, [&](const InputPort& input) {
      return input.is_copied || !engine_.ranges.contains(input.tensor.name);
    });
  }

  void download(OutputPort& output) const {
    if (output.is_allocated_late) {
      cuda::wait_for(stream_.get());
      if (!output.found) fail("it did not tell the shape of {}", output.tensor.name);
      output.reserve(shape_of(*output.found));
    }
    if (output.is_copied)
      cuda::copy(output.pinned.data(), output.device.data(), output.tensor.byte_size(), stream_.get());
  }

  Engine& engine_;
  cuda::Stream stream_;
  std::deque<InputPort> inputs_;
  std::deque<OutputPort> outputs_;
  cuda::DeviceBuffer picture_;
  bool outputs_are_placed_ = false;
  std::unique_ptr<nv::IExecutionContext> execution_;  // Last, for it refers to the others.
};

}  // namespace

std::unique_ptr<runtime::Context> Engine::create_context() {
  cuda::select_gpu(gpu);
  return std::make_unique<Context>(*this);
}

}  // namespace inferry::tensorrt
