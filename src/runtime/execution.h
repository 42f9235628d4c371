#pragma once

#include "runtime/network.h"

namespace inferry::runtime {

/// While one lives, a picture that this thread sends to a device stays there for other crops and models. So
/// no picture that it has preprocessed may change meanwhile. An inner scope is part of the outermost.
class UploadScope {
 public:
  UploadScope();
  UploadScope(const UploadScope&) = delete;
  UploadScope& operator=(const UploadScope&) = delete;
  ~UploadScope();
};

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

  /// Comes before an input is filled. It keeps the buffer if that has the shape already.
  const Tensor& resize_input(std::size_t index, const Shape& shape);

  /// The same for pictures that are written by the buffer's strides, so it may lie as the runtime likes best.
  const Tensor& resize_picture_input(std::size_t index, const Shape& shape);

  void bind_input(std::size_t index, const Tensor& tensor);
  void bind_output(std::size_t index, const Tensor& tensor);

  /// Whether the device has taken over preparing that item of an input's batch.
  bool preprocess(std::size_t index, std::size_t item, const Frame& picture, const ImageTransform& transform);

  /// Waits for what `preprocess` took over, and makes `inputs()[index]` show it.
  void fetch_input(std::size_t index);

  /// The bytes of pictures that the runtime has had the host copy in all calls of `preprocess`.
  std::int64_t copied_bytes() const { return context_->copied_bytes; }

  /// Candidates that do not pass may then read as zeros.
  void sift(const std::optional<Sieve>& sieve);

  /// Throws `RuntimeFailure` if the runtime fails: `UnfitInput` where it last succeeded with other shapes,
  /// or, the first few times, has yet to succeed and might with smaller ones.
  void execute();

 private:
  void borrow_input(std::size_t index, const Shape& shape);
  void view_output(std::size_t index, Tensor& tensor);
  void copy_out(std::size_t index);
  std::uint64_t digest_of_shapes() const;

  std::shared_ptr<Executable> executable_;
  Strides strides_;
  std::vector<Tensor> inputs_;
  std::vector<Tensor> outputs_;
  std::vector<Tensor> lent_inputs_;
  std::vector<bool> output_is_bound_;
  std::optional<std::uint64_t> last_executed_;  // The digest of its inputs' shapes.
  int early_failures_ = 0;                      // Before any success.
  std::unique_ptr<Context> context_;  // Last, so that it lets go of the buffers before they are freed.
};

}  // namespace inferry::runtime
