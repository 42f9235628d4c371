#pragma once

#include "runtime/network.h"

namespace inferry::runtime {

/// One thread's context on a compiled network, with the buffers that are bound to it.
/// Where a device works only in memory of its own, bound memory is copied to and from that.
class Execution {
 public:
  /// What inputs may look like: a device may want its rows padded.
  enum class Strides { dense, any };

  explicit Execution(std::shared_ptr<Executable> executable, Strides strides = Strides::any);

  const std::vector<Tensor>& inputs() const { return inputs_; }
  const std::vector<Tensor>& outputs() const { return outputs_; }
  const Executable& executable() const { return *executable_; }

  /// Keeps the buffer if it has that shape already.
  const Tensor& resize_input(std::size_t index, const Shape& shape);
  void bind_input(std::size_t index, const Tensor& tensor);
  void bind_output(std::size_t index, const Tensor& tensor);

  /// Whether the device has taken over preparing that item of an input's batch.
  bool preprocess(std::size_t index, std::size_t item, const Frame& picture, const ImageTransform& transform);

  /// Throws `RuntimeFailure` if the runtime fails.
  void execute();

 private:
  void borrow_input(std::size_t index, const Shape& shape);
  void view_output(std::size_t index, Tensor& tensor);
  void copy_out(std::size_t index);

  std::shared_ptr<Executable> executable_;
  Strides strides_;
  std::vector<Tensor> inputs_;
  std::vector<Tensor> outputs_;
  std::vector<Tensor> lent_inputs_;
  std::vector<bool> output_is_bound_;
  std::unique_ptr<Context> context_;  // Last, so that it lets go of the buffers before they are freed.
};

}  // namespace inferry::runtime
