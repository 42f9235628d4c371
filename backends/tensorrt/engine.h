#pragma once

#include "library.h"
#include "support/compiled_network.h"
#include "support/shape_ranges.h"

namespace inferry::tensorrt {

/// A plan that is loaded on one GPU, which must be the current one.
class Engine : public backends::CompiledNetwork {
 public:
  Engine(Library& library, std::string_view plan, const runtime::CompileRequest& request, int gpu_index,
         bool gpu_preprocesses);

  std::unique_ptr<runtime::Context> create_context() override;

  /// Any thread may call it.
  std::unique_ptr<nv::IExecutionContext> create_execution();

  bool is_on_host(const std::string& tensor) const {
    return engine_->getTensorLocation(tensor.c_str()) == nv::TensorLocation::kHOST;
  }

  Logger& logger;
  const int gpu;
  const bool preprocesses;
  std::map<std::string, backends::ShapeRange> ranges;  ///< Of the inputs that the plan has.

 private:
  TensorInfo describe_tensor(const char* name) const;
  void add_input(TensorInfo input);
  void fix_shapes(const std::map<std::string, Shape>& wanted);

  std::unique_ptr<nv::IRuntime> runtime_;
  std::unique_ptr<nv::ICudaEngine> engine_;
  std::vector<TensorInfo> planned_inputs_;  // For an ONNX model: the parser narrows some types.
  std::mutex mutex_;
};

}  // namespace inferry::tensorrt
