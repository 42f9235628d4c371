// The runtime, and the engines that it loads.
#include "engine.h"

namespace inferry::simulator::trt {
namespace {

class Engine final : public nv::ICudaEngine, Counted {
 public:
  Engine(nv::ILogger& logger, std::string_view bytes, std::shared_ptr<int> runtime)
      : runtime_(std::move(runtime)), loaded_{logger} {
    if (!bytes.starts_with(plan_magic) ||
        !loaded_.plan.ParseFromString(std::string(bytes.substr(plan_magic.size()))))
      fail("the plan is damaged");
    if (const std::string suits = setting_of(loaded_.plan, "platform"); suits != platform())
      fail("the plan is for {}", suits);
    for (int i = 0; i < graph().node_size(); ++i) {
      if (graph().node(i).domain() == plugin_domain) loaded_.plugins[i] = load_plugin(graph().node(i));
    }
  }

  bool uses_dla() const { return !setting_of(loaded_.plan, "dla").empty(); }

  std::int32_t getNbIOTensors() const override { return graph().input_size() + graph().output_size(); }
  const char* getIOTensorName(std::int32_t index) const override {
    const int inputs = graph().input_size();
    return (index < inputs ? graph().input(index) : graph().output(index - inputs)).name().c_str();
  }
  nv::TensorIOMode getTensorIOMode(const char* name) const override {
    return loaded_.is_input(name) ? nv::TensorIOMode::kINPUT : nv::TensorIOMode::kOUTPUT;
  }
  nv::DataType getTensorDataType(const char* name) const override {
    return to_nv_type(info_of(loaded_.tensor(name)).type);
  }
  nv::TensorFormat getTensorFormat(const char* name) const override {
    loaded_.tensor(name);
    return nv::TensorFormat::kLINEAR;
  }
  nv::TensorLocation getTensorLocation(const char* name) const override {
    loaded_.tensor(name);
    return nv::TensorLocation::kDEVICE;
  }
  nv::Dims getTensorShape(const char* name) const override {
    return to_dims(info_of(loaded_.tensor(name)).shape);
  }
  nv::Dims getProfileShape(const char* name, std::int32_t profile,
                           nv::OptProfileSelector which) const override {
    require(profile == 0 && loaded_.is_input(name), "there is one profile, of inputs");
    return to_dims(profile_shape(loaded_.plan, loaded_.tensor(name), static_cast<std::size_t>(which)));
  }

  nv::IExecutionContext* createExecutionContext() override {
    require(gpu::current() == loaded_.gpu, "an engine is used on the GPU that loaded it");
    return call(loaded_.logger, __func__, [&] { return create_context(loaded_); });
  }

 private:
  const onnx::GraphProto& graph() const { return loaded_.plan.graph(); }

  std::shared_ptr<int> runtime_;
  LoadedPlan loaded_;
};

class Runtime final : public nv::IRuntime, Counted {
 public:
  explicit Runtime(nv::ILogger& logger) : logger_(logger) {}

  std::int32_t getNbDLACores() const override { return dla_cores(); }
  void setDLACore(std::int32_t core) override {
    require(core >= 0 && core < dla_cores(), "a DLA core that is not there is ignored in silence");
    dla_core_ = core;
  }

  nv::ICudaEngine* deserializeCudaEngine(const void* plan, std::size_t size) override {
    return call(logger_, __func__, [&] {
      auto* engine = new Engine(logger_, {static_cast<const char*>(plan), size}, lifeline_.held);
      note(engine->uses_dla() ? fmt::format("loaded on DLA core {}", dla_core_)
                              : fmt::format("loaded on GPU {}", gpu::current()));
      return engine;
    });
  }

 private:
  nv::ILogger& logger_;
  int dla_core_ = 0;
  Lifeline lifeline_{"a runtime outlives its engines"};
};

}  // namespace

const onnx::ValueInfoProto& LoadedPlan::tensor(std::string_view name) const {
  const auto& all = is_input(name) ? plan.graph().input() : plan.graph().output();
  const auto found =
      std::ranges::find_if(all, [&](const onnx::ValueInfoProto& value) { return value.name() == name; });
  require(found != all.end(), "only an engine's own tensors are named");
  return *found;
}

bool LoadedPlan::is_input(std::string_view name) const {
  return std::ranges::any_of(plan.graph().input(),
                             [&](const onnx::ValueInfoProto& value) { return value.name() == name; });
}

SIMULATED void* createInferRuntime_INTERNAL(void* logger, std::int32_t headers) {
  nv::ILogger& told = start_with(logger, headers);
  return call(told, __func__, [&]() -> nv::IRuntime* { return new Runtime(told); });
}

}  // namespace inferry::simulator::trt
