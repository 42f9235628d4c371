#include "op_adapter.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <limits>

#include "core/error.h"
#include "op_launch.h"

namespace inferry::tensorrt {
namespace {

// These are in saved plans, so they never change.
constexpr const char* adapter_version = "1";
constexpr const char* record_field = "record";

std::mutex scope_mutex;
std::atomic<const OpScope*> current_scope = nullptr;

/// No exception may reach TensorRT. Gives what `body` does, or logs why it failed and gives `otherwise`.
template <class Result, class Body>
Result guarded(Logger& logger, Result otherwise, Body body) noexcept {
  try {
    return body();
  } catch (const std::exception& error) {
    logger.log(nv::ILogger::Severity::kERROR, error.what());
    return otherwise;
  }
}

bool has_cuda_kernel(const OpKernel& kernel) {
  return std::ranges::any_of(std::array{INFERRY_FLOAT32, INFERRY_FLOAT16, INFERRY_INT8},
                             [&](int type) { return kernel.runs_on_gpu(type); });
}

/// An op's shape rule on TensorRT's expressions. A symbol is a place in the list of those, counted from 1.
class Expressions final : public DimAlgebra {
 public:
  explicit Expressions(nv::IExprBuilder& builder) : builder_(builder) {}

  inferry_dim to_dim(const nv::IDimensionExpr* expression) {
    if (expression == nullptr) fail("TensorRT cannot express its shape rule");
    if (expression->isConstant()) return {expression->getConstantValue(), 0};
    symbols_.push_back(expression);
    return {0, std::ssize(symbols_)};
  }

  const nv::IDimensionExpr* from_dim(inferry_dim dim) {
    return dim.symbol == 0 ? builder_.constant(dim.value) : symbols_.at(dim.symbol - 1);
  }

  inferry_dim combine(int operation, inferry_dim a, inferry_dim b) override {
    using enum nv::DimensionOperation;
    constexpr std::array operations{kSUM, kSUB, kPROD, kFLOOR_DIV, kMIN, kMAX};  // In the order of op.h.
    return to_dim(builder_.operation(operations.at(operation), *from_dim(a), *from_dim(b)));
  }

 private:
  nv::IExprBuilder& builder_;
  std::vector<const nv::IDimensionExpr*> symbols_;
};

/// The descriptions with the greatest shapes of the profile.
std::vector<nv::PluginTensorDesc> at_their_largest(const nv::DynamicPluginTensorDesc* tensors,
                                                   std::int32_t count) {
  std::vector<nv::PluginTensorDesc> largest;
  for (const nv::DynamicPluginTensorDesc& tensor : std::span(tensors, count))
    largest.emplace_back(tensor.desc).dims = tensor.max;
  return largest;
}

class Adapter final : public nv::IPluginV3,
                      public nv::IPluginV3OneCore,
                      public nv::IPluginV3OneBuild,
                      public nv::IPluginV3OneRuntime {
 public:
  Adapter(std::shared_ptr<const OpKernel> kernel, Logger& logger, const char* name_space)
      : kernel_(std::move(kernel)), logger_(logger), name_space_(name_space) {}

  nv::IPluginCapability* getCapabilityInterface(nv::PluginCapabilityType type) noexcept override {
    if (type == nv::PluginCapabilityType::kBUILD) return static_cast<nv::IPluginV3OneBuild*>(this);
    if (type == nv::PluginCapabilityType::kRUNTIME) return static_cast<nv::IPluginV3OneRuntime*>(this);
    return static_cast<nv::IPluginV3OneCore*>(this);
  }

  /// Kernels are constant and re-entrant, so all clones share one.
  nv::IPluginV3* clone() noexcept override {
    return new (std::nothrow) Adapter(kernel_, logger_, name_space_);
  }
  nv::IPluginV3* attachToContext(nv::IPluginResourceContext* /*context*/) noexcept override {
    return clone();
  }

  const char* getPluginName() const noexcept override { return wrapper_type; }
  const char* getPluginVersion() const noexcept override { return adapter_version; }
  const char* getPluginNamespace() const noexcept override { return name_space_; }

  std::int32_t getNbOutputs() const noexcept override {
    return static_cast<std::int32_t>(kernel_->output_count());
  }

  std::int32_t getOutputDataTypes(nv::DataType* outputs, std::int32_t output_count,
                                  const nv::DataType* inputs,
                                  std::int32_t /*input_count*/) const noexcept override {
    std::fill_n(outputs, output_count, inputs[0]);
    return 0;
  }

  std::int32_t getOutputShapes(const nv::DimsExprs* inputs, std::int32_t input_count,
                               const nv::DimsExprs* /*shape_inputs*/, std::int32_t /*shape_input_count*/,
                               nv::DimsExprs* outputs, std::int32_t output_count,
                               nv::IExprBuilder& builder) noexcept override {
    return guarded(logger_, -1, [&] {
      Expressions expressions(builder);
      std::vector<inferry_shape> given(input_count);
      for (std::int32_t i = 0; i < input_count; ++i) {
        given[i].rank = inputs[i].nbDims;
        for (std::size_t axis = 0; axis < given[i].rank; ++axis)
          given[i].dims[axis] = expressions.to_dim(inputs[i].d[axis]);
      }
      const std::vector<inferry_shape> shapes = kernel_->symbolic_shapes(given, expressions);
      for (std::int32_t i = 0; i < output_count; ++i) {
        outputs[i].nbDims = static_cast<std::int32_t>(shapes.at(i).rank);
        for (std::size_t axis = 0; axis < shapes[i].rank; ++axis)
          outputs[i].d[axis] = expressions.from_dim(shapes[i].dims[axis]);
      }
      return 0;
    });
  }

  /// Dense tensors, in the types that the model gives them. TensorRT may move floats to the other width, all
  /// together; 8 bits that it chose by itself would reach the op without their scale.
  bool supportsFormatCombination(std::int32_t position, const nv::DynamicPluginTensorDesc* tensors,
                                 std::int32_t input_count, std::int32_t /*output_count*/) noexcept override {
    const nv::PluginTensorDesc& tensor = tensors[position].desc;
    if (tensor.format != nv::TensorFormat::kLINEAR) return false;
    const bool is_as_first = tensor.type == tensors[0].desc.type;
    if (position >= input_count) return is_as_first;
    const std::optional<DataType> type = type_of(tensor.type);
    const DataType declared = kernel_->input_type(position);
    const auto is_real = [](std::optional<DataType> any) {
      return any == DataType::float32 || any == DataType::float16;
    };
    return type == declared || (is_real(type) && is_real(declared) && is_as_first);
  }

  std::int32_t configurePlugin(const nv::DynamicPluginTensorDesc* /*inputs*/, std::int32_t /*input_count*/,
                               const nv::DynamicPluginTensorDesc* /*outputs*/,
                               std::int32_t /*output_count*/) noexcept override {
    return 0;
  }
  std::int32_t onShapeChange(const nv::PluginTensorDesc* /*inputs*/, std::int32_t /*input_count*/,
                             const nv::PluginTensorDesc* /*outputs*/,
                             std::int32_t /*output_count*/) noexcept override {
    return 0;
  }

  std::size_t getWorkspaceSize(const nv::DynamicPluginTensorDesc* inputs, std::int32_t input_count,
                               const nv::DynamicPluginTensorDesc* outputs,
                               std::int32_t output_count) const noexcept override {
    // This cannot report a failure. No GPU has the size that is given for one, so the build fails.
    return guarded(logger_, std::numeric_limits<std::size_t>::max() / 4, [&] {
      return OpLaunch(*kernel_, at_their_largest(inputs, input_count),
                      at_their_largest(outputs, output_count))
          .workspace_size();
    });
  }

  std::int32_t enqueue(const nv::PluginTensorDesc* input_descriptions,
                       const nv::PluginTensorDesc* output_descriptions, const void* const* inputs,
                       void* const* outputs, void* workspace, cudaStream_t stream) noexcept override {
    return guarded(logger_, -1, [&] {
      OpLaunch(*kernel_, {input_descriptions, kernel_->input_count()},
               {output_descriptions, kernel_->output_count()})
          .enqueue(inputs, outputs, workspace, stream);
      return 0;
    });
  }

  const nv::PluginFieldCollection* getFieldsToSerialize() noexcept override {
    return guarded<const nv::PluginFieldCollection*>(logger_, nullptr, [&] {
      if (record_.empty()) record_ = kernel_->record();
      if (record_.size() > std::numeric_limits<std::int32_t>::max())
        fail("{}: its weights are over 2 GB", kernel_->title());
      field_ = {record_field, record_.data(), nv::PluginFieldType::kUNKNOWN,
                static_cast<std::int32_t>(record_.size())};
      fields_ = {1, &field_};
      return &fields_;
    });
  }

 private:
  std::shared_ptr<const OpKernel> kernel_;
  Logger& logger_;
  const char* name_space_;

  // TensorRT only borrows these.
  std::string record_;
  nv::PluginField field_;
  nv::PluginFieldCollection fields_{};
};

class Creator final : public nv::IPluginCreatorV3One {
 public:
  Creator(Logger& logger, const char* name_space) : logger_(logger), name_space_(name_space) {}

  const char* getPluginName() const noexcept override { return wrapper_type; }
  const char* getPluginVersion() const noexcept override { return adapter_version; }
  const char* getPluginNamespace() const noexcept override { return name_space_; }
  const nv::PluginFieldCollection* getFieldNames() noexcept override { return &fields_; }

  nv::IPluginV3* createPlugin(const char* /*layer*/, const nv::PluginFieldCollection* fields,
                              nv::TensorRTPhase /*phase*/) noexcept override {
    return guarded<nv::IPluginV3*>(logger_, nullptr, [&] {
      return new Adapter(kernel_for({fields->fields, static_cast<std::size_t>(fields->nbFields)}), logger_,
                         name_space_);
    });
  }

 private:
  std::shared_ptr<const OpKernel> kernel_for(std::span<const nv::PluginField> fields) const {
    const OpScope* scope = current_scope;
    if (scope == nullptr) fail("a plan with inferry's custom ops must be opened by inferry");
    for (const nv::PluginField& field : fields) {
      if (field.name == nullptr || field.data == nullptr) continue;
      const std::string_view value(static_cast<const char*>(field.data), field.length);
      if (field.name == std::string_view(record_field)) {
        std::shared_ptr<const OpKernel> restored = scope->library.restore(value);
        if (!has_cuda_kernel(*restored)) scope->waits_for_host = true;
        return restored;
      }
      const auto kernel = scope->kernels.find(std::string(value.substr(0, value.find('\0'))));
      if (field.name != std::string_view(wrapper_attribute) || kernel == scope->kernels.end()) continue;
      if (!has_cuda_kernel(*kernel->second))
        logger_.tell(LogLevel::warning, kernel->second->title() +
                                            " has no CUDA kernel, so the GPU waits while the CPU computes "
                                            "it; give it one, or a lowering");
      return kernel->second;
    }
    fail("a custom node names no kernel");
  }

  Logger& logger_;
  const char* name_space_;
  nv::PluginField field_{wrapper_attribute, nullptr, nv::PluginFieldType::kCHAR};
  nv::PluginFieldCollection fields_{1, &field_};
};

}  // namespace

void register_op_adapter(Library& library) {
  // From 10.10 the parser may take a node's domain for its namespace.
  for (const char* name_space : {"", wrapper_domain}) {
    auto* creator = new Creator(library.logger, name_space);  // The registry has it until the process ends.
    if (!library.registry().registerCreator(*creator, name_space))
      library.logger.fail("the adapter for custom ops could not be registered");
  }
}

OpScope::OpScope(const OpKernels& model_kernels, const OpLibrary& model_library)
    : kernels(model_kernels), library(model_library), lock_(scope_mutex) {
  current_scope = this;
}

OpScope::~OpScope() { current_scope = nullptr; }

}  // namespace inferry::tensorrt
