#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "inferry/export.h"
#include "inferry/model.h"
#include "inferry/tensor.h"

namespace inferry {

/// The buffers and execution context of one thread. Make one session for each thread that runs a model.
class INFERRY_API Session {
 public:
  explicit Session(const Model& model);
  Session(Session&& other) noexcept;
  Session& operator=(Session&& other) noexcept;
  ~Session();

  /// An input with dynamic axes has no memory until it is resized or bound. Its memory is valid until then,
  /// or until the session ends.
  const Tensor& input(std::string_view name) const;
  std::span<const Tensor> inputs() const;

  /// Valid until the next `execute`; `Tensor::clone` keeps one for longer.
  const Tensor& output(std::string_view name) const;
  std::span<const Tensor> outputs() const;

  /// Gives a dynamic input a shape, and new zeroed memory if the shape changes.
  const Tensor& resize(std::string_view name, const Shape& shape);

  /// Makes the runtime read an input from, or write an output to, the caller's memory. It is not copied,
  /// except to and from an accelerator's own.
  void bind(std::string_view name, const Tensor& tensor);

  /// Runs the network, and blocks until the outputs are ready.
  void execute();

  /// As "runtime:device". A session stays on the runtime that it was made for.
  const std::string& runtime() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace inferry
