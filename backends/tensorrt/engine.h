#pragma once

#include <atomic>

#include "library.h"
#include "support/compiled_network.h"
#include "support/shape_ranges.h"

namespace inferry::tensorrt {

/// A faster way that all contexts of an engine take, until it fails for one.
struct Shortcut {
  const char* instead;  ///< What happens then.
  std::atomic<bool> is_open = true;
};

/// A plan that is loaded on one GPU, which must be the current one.
class Engine : public backends::CompiledNetwork {
 public:
  Engine(Library& library, std::string_view plan, const runtime::CompileRequest& request, Device device);

  std::unique_ptr<runtime::Context> create_context() override;

  /// Any thread may call it.
  std::unique_ptr<nv::IExecutionContext> create_execution();

  bool is_on_host(const std::string& tensor) const {
    return engine_->getTensorLocation(tensor.c_str()) == nv::TensorLocation::kHOST;
  }

  /// Warns once.
  void step_back(Shortcut& shortcut, std::string_view reason);

  Logger& logger;
  const int gpu;
  bool preprocesses = true;
  Shortcut replays{"it runs without a CUDA graph"};
  Shortcut sifts{"whole outputs come back from the GPU"};
  std::map<std::string, backends::ShapeRange> ranges;  ///< Of the inputs that the plan has.

 private:
  TensorInfo describe_tensor(const char* name) const;
  void add_input(TensorInfo input);
  void bound_batch();
  void fix_shapes(const std::map<std::string, Shape>& wanted);

  std::unique_ptr<nv::IRuntime> runtime_;
  std::unique_ptr<nv::ICudaEngine> engine_;
  std::vector<TensorInfo> planned_inputs_;  // For an ONNX model: the parser narrows some types.
  std::mutex mutex_;
};

}  // namespace inferry::tensorrt
