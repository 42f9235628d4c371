// One worker's execution context, streams and buffers.
#include <cmath>
#include <deque>

#include "core/error.h"
#include "cuda/graph.h"
#include "cuda/picture_job.h"
#include "ports.h"
#include "sifter.h"
#include "uploader.h"

namespace inferry::tensorrt {
namespace {

/// Some layers add in no fixed order, so two executions need not give the same bits.
bool is_nearly(float a, float b) {
  return a == b || std::abs(a - b) <= 0.01F * (1 + std::min(std::abs(a), std::abs(b))) ||
         (std::isnan(a) && std::isnan(b));
}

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
    graph_.reset();
    plain_runs_ = 0;
    outputs_are_placed_ = false;
    void* address = input.reserve(tensor.shape);
    tensor.data = input.tensor.data;
    std::fill_n(input.pinned.data(), tensor.byte_size(), std::byte{});
    input.is_prepared.assign(tensor.shape.size() == 4 ? tensor.shape[0] : 0, false);
    if (is_in_plan && !(execution_->setInputShape(tensor.name.c_str(), dims_of(tensor.shape)) &&
                        execution_->setTensorAddress(tensor.name.c_str(), address)))
      engine_.logger.fail("it refused the input " + tensor.name);
  }

  void refill_input(std::size_t index) override {
    InputPort& input = inputs_[index];
    if (!input.pictures.empty()) stream_.drain();
    input.pictures.clear();
    std::fill(input.is_prepared.begin(), input.is_prepared.end(), false);
  }

  Frame upload(std::size_t index, const Frame& picture, const ImageTransform& transform) override {
    if (!job_for(inputs_[index], picture, transform)) return {};
    select_gpu();
    if (!uploader_) uploader_.emplace(engine_.gpu);
    return uploader_->upload(picture, copied_bytes);
  }

  bool preprocess(std::size_t index, std::size_t item, const Frame& picture,
                  const ImageTransform& transform) override {
    InputPort& input = inputs_[index];
    std::optional<cuda::PictureJob> job = job_for(input, picture, transform);
    if (!job || !picture.device) return false;
    const auto* uploaded = dynamic_cast<const UploadedPixels*>(picture.device.get());
    if (picture.memory != MemoryKind::cuda || picture.device->gpu != engine_.gpu) {
      // Whoever has uploaded it to another GPU has the original too.
      return uploaded == nullptr &&
             preprocess(index, item, upload(index, picture.to_host(), transform), transform);
    }
    for (std::size_t i = 0; i < picture.device->planes.size(); ++i) {
      job->planes[i].data = reinterpret_cast<const std::uint8_t*>(picture.device->planes[i].address);
      job->planes[i].stride = picture.device->planes[i].stride;
    }
    select_gpu();
    input.pictures.push_back(picture);
    if (uploaded != nullptr) uploaded->memory->arrival.precede(stream_.get());
    cuda::launch_preprocess(*job, input.device.data() + item * input.item_size(),
                            input.tensor.type == DataType::float16, stream_.get());
    input.is_prepared.at(item) = true;
    return true;
  }

  void fetch_input(std::size_t index) override {
    select_gpu();
    const InputPort& input = inputs_[index];
    finishing([&] {
      for (std::size_t item = 0; item < input.is_prepared.size(); ++item) {
        const std::size_t size = input.item_size();
        if (input.is_prepared[item])
          cuda::copy(input.pinned.data() + item * size, input.device.data() + item * size, size,
                     stream_.get());
      }
    });
  }

  void sift(const std::optional<runtime::Sieve>& sieve) override { sieve_ = sieve; }

  void execute() override {
    select_gpu();
    finishing([&] {
      if (!outputs_are_placed_) place_outputs();
      for (const InputPort& input : inputs_) send(input);
      if (is_worth_recording()) record_graph();
      if (graph_) {
        graph_->launch(stream_.get());
      } else {
        enqueue();
      }
      download_outputs();
    });
  }

  void view_output(std::size_t index, Tensor& tensor) override {
    const Tensor& output = index == sifted_ ? sifter_.sifted() : outputs_[engine_.picked[index]].tensor;
    tensor.shape = output.shape;
    tensor.data = output.data;
  }

 private:
  /// The current GPU belongs to the thread, and a session may move between threads.
  void select_gpu() const { cuda::select_gpu(engine_.gpu); }

  /// Waits for all that `queue` queues, even if it fails halfway, and then lets go of the pictures.
  template <class Queue>
  void finishing(const Queue& queue) {
    std::exception_ptr failure;
    try {
      queue();
      cuda::wait_for(stream_.get());
    } catch (...) {
      failure = std::current_exception();
      stream_.drain();
    }
    for (InputPort& input : inputs_) input.pictures.clear();
    if (failure) std::rethrow_exception(failure);
  }

  std::optional<cuda::PictureJob> job_for(const InputPort& input, const Frame& picture,
                                          const ImageTransform& transform) const {
    const bool is_real = input.tensor.type == DataType::float16 || input.tensor.type == DataType::float32;
    if (!engine_.preprocesses || !input.is_copied || !is_real) return std::nullopt;
    return cuda::plan_picture(picture, transform, input.tensor.shape);
  }

  void send(const InputPort& input) const {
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

  void download_outputs() {
    sifted_.reset();
    const bool sifts = sieve_ && engine_.sifts.is_open;
    for (std::size_t i = 0; i < engine_.picked.size(); ++i) {
      if (!sifts || i != sieve_->output) download(outputs_[engine_.picked[i]]);
    }
    if (!sifts) return;
    OutputPort& output = outputs_[engine_.picked.at(sieve_->output)];
    try {
      if (output.is_copied && !output.is_allocated_late &&
          sifter_.fetch(*sieve_, output.tensor, output.device.data(), stream_.get())) {
        if (!sifter_.is_proven()) sifter_.check_against(downloaded(output));
        sifted_ = sieve_->output;
        return;
      }
    } catch (const std::runtime_error& error) {
      engine_.step_back(engine_.sifts, error.what());
    }
    download(output);
  }

  const Tensor& downloaded(OutputPort& output) const {
    download(output);
    cuda::wait_for(stream_.get());
    return output.tensor;
  }

  void enqueue() {
    for (OutputPort& output : outputs_) output.found.reset();
    if (!execution_->enqueueV3(stream_.get())) engine_.logger.fail("it could not execute");
  }

  /// A graph lasts only until a shape changes, so each one makes the next wait twice as long.
  bool is_worth_recording() {
    const auto is_fixed = [](const OutputPort& output) {
      return output.is_copied && !output.is_allocated_late;
    };
    if (graph_ || !engine_.replays.is_open || !outputs_are_placed_ ||
        !std::ranges::all_of(outputs_, is_fixed) || plain_runs_++ < patience_)
      return false;
    patience_ *= 2;
    return true;
  }

  /// It is kept only if it gives what a plain execution gives.
  void record_graph() {
    enqueue();
    std::vector<std::vector<float>> wanted;
    for (OutputPort& output : outputs_) wanted.push_back(downloaded(output).to_floats());
    try {
      graph_.emplace(stream_.get(), [&] { enqueue(); });
      for (const OutputPort& output : outputs_)
        cuda::set_bytes(output.device.data(), 0xFF, output.tensor.byte_size(), stream_.get());
      graph_->launch(stream_.get());
      for (std::size_t i = 0; i < outputs_.size(); ++i) {
        if (!std::ranges::equal(downloaded(outputs_[i]).to_floats(), wanted[i], is_nearly))
          fail("a replay gives other values for \"{}\"", outputs_[i].tensor.name);
      }
    } catch (const std::runtime_error& error) {
      stream_.drain();
      graph_.reset();
      engine_.step_back(engine_.replays, error.what());
    }
  }

  Engine& engine_;
  cuda::Stream stream_;
  std::optional<Uploader> uploader_;
  std::deque<InputPort> inputs_;
  std::deque<OutputPort> outputs_;
  bool outputs_are_placed_ = false;

  std::optional<runtime::Sieve> sieve_;
  Sifter sifter_;
  std::optional<std::size_t> sifted_;  // The output that the sifter holds.

  std::int64_t plain_runs_ = 0;  // With the present shapes.
  std::int64_t patience_ = 1;

  // Last, for each refers to all before it.
  std::unique_ptr<nv::IExecutionContext> execution_;
  std::optional<cuda::Graph> graph_;
};

}  // namespace

std::unique_ptr<runtime::Context> Engine::create_context() {
  cuda::select_gpu(gpu);
  return std::make_unique<Context>(*this);
}

}  // namespace inferry::tensorrt
