// The stand-in's own declarations of what inferry uses of TensorRT's builder.
#pragma once

#include "NvInferRuntime.h"

namespace nvinfer1 {

enum class BuilderFlag {
  kTF32,
  kGPU_FALLBACK,
#if NV_TENSORRT_MAJOR < 11  // From then on, the graph alone has the types.
  kFP16,
  kBF16,
  kINT8,
#endif
};
enum class DeviceType { kGPU, kDLA };
enum class LayerType { kQUANTIZE, kDEQUANTIZE, kIDENTITY };
enum class MemoryPoolType { kWORKSPACE };
enum class NetworkDefinitionCreationFlag { kSTRONGLY_TYPED = 1 };
using NetworkDefinitionCreationFlags = std::uint32_t;

struct IHostMemory {
  virtual ~IHostMemory() = default;
  virtual const void* data() const = 0;
  virtual std::size_t size() const = 0;
};

struct ITensor {
  virtual ~ITensor() = default;
  virtual const char* getName() const = 0;
  virtual Dims getDimensions() const = 0;
  virtual const char* getDimensionName(std::int32_t axis) const = 0;
};

struct ILayer {
  virtual ~ILayer() = default;
  virtual LayerType getType() const = 0;
};

struct INetworkDefinition {
  virtual ~INetworkDefinition() = default;
  virtual std::int32_t getNbInputs() const = 0;
  virtual const ITensor* getInput(std::int32_t index) const = 0;
  virtual std::int32_t getNbLayers() const = 0;
  virtual const ILayer* getLayer(std::int32_t index) const = 0;
};

struct IOptimizationProfile {
  virtual ~IOptimizationProfile() = default;
  virtual bool setDimensions(const char* input, OptProfileSelector which, const Dims& dims) = 0;
};

struct ITimingCache {
  virtual ~ITimingCache() = default;
  virtual IHostMemory* serialize() const = 0;
};

struct IProgressMonitor {
  virtual ~IProgressMonitor() = default;
  virtual void phaseStart(const char* phase, const char* parent, std::int32_t steps) noexcept = 0;
  virtual bool stepComplete(const char* phase, std::int32_t step) noexcept = 0;
  virtual void phaseFinish(const char* phase) noexcept = 0;
};

struct IBuilderConfig {
  virtual ~IBuilderConfig() = default;
  virtual void setFlag(BuilderFlag flag) = 0;
  virtual void clearFlag(BuilderFlag flag) = 0;
  virtual void setDefaultDeviceType(DeviceType type) = 0;
  virtual void setDLACore(std::int32_t core) = 0;
  virtual void setMemoryPoolLimit(MemoryPoolType pool, std::size_t bytes) = 0;
  virtual void setBuilderOptimizationLevel(std::int32_t level) = 0;
  virtual void setProgressMonitor(IProgressMonitor* monitor) = 0;
  virtual std::int32_t addOptimizationProfile(const IOptimizationProfile* profile) = 0;
  virtual ITimingCache* createTimingCache(const void* bytes, std::size_t size) const = 0;
  virtual bool setTimingCache(const ITimingCache& cache, bool ignores_mismatch) = 0;
};

struct IBuilder {
  virtual ~IBuilder() = default;
  virtual INetworkDefinition* createNetworkV2(NetworkDefinitionCreationFlags flags) = 0;
  virtual IBuilderConfig* createBuilderConfig() = 0;
  virtual IOptimizationProfile* createOptimizationProfile() = 0;
  virtual IHostMemory* buildSerializedNetwork(INetworkDefinition& network, IBuilderConfig& config) = 0;
};

}  // namespace nvinfer1
