// The stand-in's own declarations of what inferry uses of TensorRT's runtime and plugins. They share their
// names with NVIDIA's and not their binary layout, so what is built with them runs only on the stand-in.
#pragma once

#include <cstddef>
#include <cstdint>

#ifndef NV_TENSORRT_MAJOR
#define NV_TENSORRT_MAJOR 10
#endif
#define NV_TENSORRT_MINOR (NV_TENSORRT_MAJOR == 10 ? 3 : 0)
#define NV_TENSORRT_VERSION (NV_TENSORRT_MAJOR * 10000 + NV_TENSORRT_MINOR * 100)

using cudaStream_t = struct CUstream_st*;

namespace nvinfer1 {

enum class DataType { kFLOAT, kHALF, kINT8, kINT32, kBOOL, kUINT8, kINT64, kBF16 };
enum class TensorFormat { kLINEAR, kCHW32 };
enum class TensorIOMode { kINPUT, kOUTPUT };
enum class TensorLocation { kDEVICE, kHOST };
enum class OptProfileSelector { kMIN, kOPT, kMAX };

struct Dims {
  static constexpr std::int32_t MAX_DIMS = 8;
  std::int32_t nbDims;
  std::int64_t d[MAX_DIMS];
};

struct ILogger {
  enum class Severity { kINTERNAL_ERROR, kERROR, kWARNING, kINFO, kVERBOSE };
  virtual ~ILogger() = default;
  virtual void log(Severity severity, const char* message) noexcept = 0;
};

struct ILoggerFinder;
struct IPluginResourceContext;

enum class DimensionOperation { kSUM, kPROD, kMAX, kMIN, kSUB, kFLOOR_DIV };

struct IDimensionExpr {
  virtual ~IDimensionExpr() = default;
  virtual bool isConstant() const = 0;
  virtual std::int64_t getConstantValue() const = 0;
};

struct IExprBuilder {
  virtual ~IExprBuilder() = default;
  virtual const IDimensionExpr* constant(std::int64_t value) = 0;
  virtual const IDimensionExpr* operation(DimensionOperation kind, const IDimensionExpr& a,
                                          const IDimensionExpr& b) = 0;
};

struct DimsExprs {
  std::int32_t nbDims;
  const IDimensionExpr* d[Dims::MAX_DIMS];
};

struct PluginTensorDesc {
  Dims dims;
  DataType type;
  TensorFormat format;
  float scale;
};

struct DynamicPluginTensorDesc {
  PluginTensorDesc desc;
  Dims min, max, opt;
};

enum class PluginFieldType { kCHAR, kUNKNOWN };

struct PluginField {
  const char* name = nullptr;
  const void* data = nullptr;
  PluginFieldType type = PluginFieldType::kUNKNOWN;
  std::int32_t length = 0;
};

struct PluginFieldCollection {
  std::int32_t nbFields;
  const PluginField* fields;
};

enum class PluginCapabilityType { kCORE, kBUILD, kRUNTIME };
enum class TensorRTPhase { kBUILD, kRUNTIME };

struct IPluginCapability {
  virtual ~IPluginCapability() = default;
};

struct IPluginV3 {
  virtual ~IPluginV3() = default;
  virtual IPluginCapability* getCapabilityInterface(PluginCapabilityType type) noexcept = 0;
  virtual IPluginV3* clone() noexcept = 0;
};

struct IPluginV3OneCore : IPluginCapability {
  virtual const char* getPluginName() const noexcept = 0;
  virtual const char* getPluginVersion() const noexcept = 0;
  virtual const char* getPluginNamespace() const noexcept = 0;
};

struct IPluginV3OneBuild : IPluginCapability {
  virtual std::int32_t getNbOutputs() const noexcept = 0;
  virtual std::int32_t getOutputDataTypes(DataType* outputs, std::int32_t output_count,
                                          const DataType* inputs,
                                          std::int32_t input_count) const noexcept = 0;
  virtual std::int32_t getOutputShapes(const DimsExprs* inputs, std::int32_t input_count,
                                       const DimsExprs* shape_inputs, std::int32_t shape_input_count,
                                       DimsExprs* outputs, std::int32_t output_count,
                                       IExprBuilder& builder) noexcept = 0;
  virtual bool supportsFormatCombination(std::int32_t position, const DynamicPluginTensorDesc* tensors,
                                         std::int32_t input_count, std::int32_t output_count) noexcept = 0;
  virtual std::int32_t configurePlugin(const DynamicPluginTensorDesc* inputs, std::int32_t input_count,
                                       const DynamicPluginTensorDesc* outputs,
                                       std::int32_t output_count) noexcept = 0;
  virtual std::size_t getWorkspaceSize(const DynamicPluginTensorDesc* inputs, std::int32_t input_count,
                                       const DynamicPluginTensorDesc* outputs,
                                       std::int32_t output_count) const noexcept = 0;
};

struct IPluginV3OneRuntime : IPluginCapability {
  virtual std::int32_t onShapeChange(const PluginTensorDesc* inputs, std::int32_t input_count,
                                     const PluginTensorDesc* outputs, std::int32_t output_count) noexcept = 0;
  virtual std::int32_t enqueue(const PluginTensorDesc* input_descriptions,
                               const PluginTensorDesc* output_descriptions, const void* const* inputs,
                               void* const* outputs, void* workspace, cudaStream_t stream) noexcept = 0;
  virtual IPluginV3* attachToContext(IPluginResourceContext* context) noexcept = 0;
  virtual const PluginFieldCollection* getFieldsToSerialize() noexcept = 0;
};

struct InterfaceInfo {
  const char* kind;
};

struct IPluginCreatorInterface {
  virtual ~IPluginCreatorInterface() = default;
  virtual InterfaceInfo getInterfaceInfo() const noexcept = 0;
};

struct IPluginCreator : IPluginCreatorInterface {
  virtual const char* getPluginName() const noexcept = 0;
};

struct IPluginCreatorV3One : IPluginCreatorInterface {
  InterfaceInfo getInterfaceInfo() const noexcept override { return {"PLUGIN CREATOR_V3ONE"}; }
  virtual const char* getPluginName() const noexcept = 0;
  virtual const char* getPluginVersion() const noexcept = 0;
  virtual const char* getPluginNamespace() const noexcept = 0;
  virtual const PluginFieldCollection* getFieldNames() noexcept = 0;
  virtual IPluginV3* createPlugin(const char* layer, const PluginFieldCollection* fields,
                                  TensorRTPhase phase) noexcept = 0;
};

struct IPluginRegistry {
  virtual ~IPluginRegistry() = default;
  virtual bool registerCreator(IPluginCreatorInterface& creator, const char* name_space) = 0;
  virtual IPluginCreatorInterface* const* getAllCreators(std::int32_t* count) = 0;
  virtual void* loadLibrary(const char* path) = 0;
};

struct IOutputAllocator {
  virtual ~IOutputAllocator() = default;
  virtual void* reallocateOutputAsync(const char* name, void* current, std::uint64_t size,
                                      std::uint64_t alignment, cudaStream_t stream) noexcept = 0;
  virtual void notifyShape(const char* name, const Dims& dims) noexcept = 0;
};

struct IExecutionContext {
  virtual ~IExecutionContext() = default;
  virtual bool setInputShape(const char* name, const Dims& dims) = 0;
  virtual bool setTensorAddress(const char* name, void* address) = 0;
  virtual bool setOutputAllocator(const char* name, IOutputAllocator* allocator) = 0;
  virtual Dims getTensorShape(const char* name) = 0;
  virtual bool enqueueV3(cudaStream_t stream) = 0;
};

struct ICudaEngine {
  virtual ~ICudaEngine() = default;
  virtual std::int32_t getNbIOTensors() const = 0;
  virtual const char* getIOTensorName(std::int32_t index) const = 0;
  virtual TensorIOMode getTensorIOMode(const char* name) const = 0;
  virtual DataType getTensorDataType(const char* name) const = 0;
  virtual TensorFormat getTensorFormat(const char* name) const = 0;
  virtual TensorLocation getTensorLocation(const char* name) const = 0;
  virtual Dims getTensorShape(const char* name) const = 0;
  virtual Dims getProfileShape(const char* name, std::int32_t profile, OptProfileSelector which) const = 0;
  virtual IExecutionContext* createExecutionContext() = 0;
};

struct IRuntime {
  virtual ~IRuntime() = default;
  virtual std::int32_t getNbDLACores() const = 0;
  virtual void setDLACore(std::int32_t core) = 0;
  virtual ICudaEngine* deserializeCudaEngine(const void* plan, std::size_t size) = 0;
};

}  // namespace nvinfer1
