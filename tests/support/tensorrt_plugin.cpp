// A plugin library as people write them for TensorRT, which knows nothing of inferry. It only registers.
#include <NvInferRuntime.h>

namespace {

class Creator final : public nvinfer1::IPluginCreatorV3One {
 public:
  const char* getPluginName() const noexcept override { return "Foreign"; }
  const char* getPluginVersion() const noexcept override { return "1"; }
  const char* getPluginNamespace() const noexcept override { return ""; }
  const nvinfer1::PluginFieldCollection* getFieldNames() noexcept override { return &fields_; }
  nvinfer1::IPluginV3* createPlugin(const char* /*name*/, const nvinfer1::PluginFieldCollection* /*fields*/,
                                    nvinfer1::TensorRTPhase /*phase*/) noexcept override {
    return nullptr;
  }

 private:
  nvinfer1::PluginFieldCollection fields_{};
};

}  // namespace

#pragma GCC visibility push(default)

extern "C" void setLoggerFinder(nvinfer1::ILoggerFinder* /*finder*/) {}

extern "C" nvinfer1::IPluginCreatorInterface* const* getCreators(std::int32_t& count) {
  static nvinfer1::IPluginCreatorInterface* const creator = new Creator;
  count = 1;
  return &creator;
}
