// The builder, with the rules by which NVIDIA's refuses a network.
#include <set>

#include "network.h"
#include "schedule.h"

namespace inferry::simulator::trt {
namespace {

struct HostBytes final : nv::IHostMemory, Counted {
  explicit HostBytes(std::string its) : bytes(std::move(its)) {}
  const void* data() const override { return bytes.data(); }
  std::size_t size() const override { return bytes.size(); }

  std::string bytes;
};

struct Timings final : nv::ITimingCache, Counted {
  explicit Timings(std::string its) : measured_on(std::move(its)) {}
  nv::IHostMemory* serialize() const override {
    return enter(__func__) ? nullptr : new HostBytes(platform());
  }

  std::string measured_on;
  Lifeline lifeline{"a timing cache outlives the configuration that has it"};
};

struct ShapeProfile final : nv::IOptimizationProfile {
  bool setDimensions(const char* input, nv::OptProfileSelector which, const nv::Dims& dims) override {
    shapes[input].at(static_cast<std::size_t>(which)) = to_shape(dims);
    return !enter(__func__) && is_static(to_shape(dims));
  }

  std::map<std::string, std::array<Shape, 3>> shapes;
};

struct Config final : nv::IBuilderConfig, Counted {
  void setFlag(nv::BuilderFlag flag) override { flags.insert(flag); }
  void clearFlag(nv::BuilderFlag flag) override { flags.erase(flag); }
  void setDefaultDeviceType(nv::DeviceType type) override { is_for_dla = type == nv::DeviceType::kDLA; }
  void setDLACore(std::int32_t core) override { dla_core = core; }
  void setMemoryPoolLimit(nv::MemoryPoolType /*pool*/, std::size_t bytes) override {
    note(fmt::format("workspace {}", bytes));
  }
  void setBuilderOptimizationLevel(std::int32_t level) override { note(fmt::format("level {}", level)); }
  void setProgressMonitor(nv::IProgressMonitor* its) override { monitor = its; }

  std::int32_t addOptimizationProfile(const nv::IOptimizationProfile* its) override {
    profile = *static_cast<const ShapeProfile*>(its);
    return enter(__func__) ? -1 : 0;
  }

  nv::ITimingCache* createTimingCache(const void* bytes, std::size_t size) const override {
    if (enter(__func__)) return nullptr;
    if (size > 0) note("timings reused");
    return new Timings(size > 0 ? std::string(static_cast<const char*>(bytes), size) : platform());
  }

  bool setTimingCache(const nv::ITimingCache& cache, bool ignores_mismatch) override {
    const auto& given = static_cast<const Timings&>(cache);
    if (enter(__func__) || (!ignores_mismatch && given.measured_on != platform())) return false;
    timings = given.lifeline.held;
    return true;
  }

  bool has(nv::BuilderFlag flag) const { return flags.contains(flag); }

  std::set<nv::BuilderFlag> flags{nv::BuilderFlag::kTF32};
  bool is_for_dla = false;
  int dla_core = -1;
  nv::IProgressMonitor* monitor = nullptr;
  ShapeProfile profile;
  std::shared_ptr<int> timings;
};

void check_precision(const Network& network, const Config& config) {
  using enum nv::BuilderFlag;
  const bool is_lowered = config.has(kFP16) || config.has(kBF16) || config.has(kINT8);
  if (network.is_strongly_typed && is_lowered) fail("a strongly typed network takes no flag for precision");
  const auto quantizes = [](const NetworkLayer& layer) {
    return layer.getType() != nv::LayerType::kIDENTITY;
  };
  if (!network.is_strongly_typed && !config.has(kINT8) && std::ranges::any_of(network.layers, quantizes))
    fail("a weakly typed network that quantizes needs the flag for int8");
  if (!config.is_for_dla) return;
  if (config.dla_core < 0 || config.dla_core >= dla_cores()) fail("there is no such DLA core");
  if (!config.has(kFP16) && !config.has(kINT8)) fail("the DLA needs float16 or int8");
  const auto is_convolution = [](const NetworkLayer& layer) { return layer.node.op_type() == "Conv"; };
  if (!config.has(kGPU_FALLBACK) && !std::ranges::all_of(network.layers, is_convolution))
    fail("the DLA lacks a layer, and may not leave it to the GPU");
}

void store_profile(const Network& network, const Config& config, onnx::ModelProto& plan) {
  std::map<std::string, std::array<std::int64_t, 3>> named;
  for (const NetworkInput& input : network.inputs) {
    const TensorInfo info = info_of(input.value);
    to_nv_type(info.type);
    const auto is_its_shape = [&](const Node& node) {
      return (node.op_type() == "Reshape" || node.op_type() == "Expand") && node.input(1) == info.name;
    };
    if (std::ranges::any_of(plan.graph().node(), is_its_shape))
      fail("{} is a shape, and the profile lacks its values", info.name);
    if (is_static(info.shape)) continue;
    if (!config.profile.shapes.contains(info.name)) fail("the dynamic input {} is in no profile", info.name);
    const std::array<Shape, 3>& three = config.profile.shapes.at(info.name);
    for (std::size_t i = 0; i < three.size(); ++i) {
      if (!fits(three.at(i), info.shape)) fail("the profile of {} does not fit it", info.name);
      add_setting(plan, profile_keys.at(i) + info.name, fmt::format("{}", fmt::join(three.at(i), "x")));
    }
    note(fmt::format("profile {} {} {} {}", info.name, format_shape(three[0]), format_shape(three[1]),
                     format_shape(three[2])));
    if (config.is_for_dla && three[0] != three[2]) fail("the DLA takes no dynamic shapes");
    for (int axis = 0; axis < std::ssize(info.shape); ++axis) {
      const std::array lengths{three[0][axis], three[1][axis], three[2][axis]};
      if (!std::ranges::is_sorted(lengths)) fail("the profile of {} is out of order", info.name);
      const char* name = input.getDimensionName(axis);
      if (name != nullptr && named.try_emplace(name, lengths).first->second != lengths)
        fail("the axes named {} have different ranges", name);
    }
  }
}

Schedule schedule_at(const onnx::ModelProto& plan, std::size_t which) {
  Tensors inputs;
  for (const onnx::ValueInfoProto& input : plan.graph().input())
    inputs[input.name()] = {input.name(), info_of(input).type, profile_shape(plan, input, which)};
  return {plan, std::move(inputs)};
}

/// Which axes vary is taken from the model's word, since the greatest shapes may take long to compute.
void declare_outputs(onnx::ModelProto& plan, const Tensors& least) {
  const auto is_open = [](const onnx::ValueInfoProto& input) { return !is_static(info_of(input).shape); };
  const bool may_vary = has_late_shapes(plan.graph()) || std::ranges::any_of(plan.graph().input(), is_open);
  for (onnx::ValueInfoProto& output : *plan.mutable_graph()->mutable_output()) {
    TensorInfo info = least.at(output.name());
    const Shape stated = info_of(output).shape;
    for (std::size_t axis = 0; may_vary && axis < info.shape.size(); ++axis) {
      if (stated.size() != info.shape.size() || stated[axis] != info.shape[axis]) info.shape[axis] = dynamic;
    }
    to_nv_type(info.type);
    declare(output, info);
  }
}

std::string build(const Network& network, const Config& config) {
  require(!network.weights.expired(), "the parser holds the weights, so it outlives the build");
  check_precision(network, config);
  onnx::ModelProto plan = network.model;
  store_profile(network, config, plan);
  const bool is_half = config.has(nv::BuilderFlag::kFP16);
  Schedule least = schedule_at(plan, 0);
  for (; least.unbuilt; least = schedule_at(plan, 0)) {
    const Plugin plugin(network.plugins.at(*least.unbuilt)->clone());
    build_plugin(*plugin, *plan.mutable_graph(), *least.unbuilt, least.tensors, schedule_at(plan, 2).tensors,
                 is_half);
  }
  declare_outputs(plan, least.tensors);
  add_setting(plan, "platform", platform());
  if (is_half || config.has(nv::BuilderFlag::kTF32)) add_setting(plan, "rounds", "yes");
  if (config.is_for_dla) add_setting(plan, "dla", "yes");
  note(fmt::format("built {} typed{}{}", network.is_strongly_typed ? "strongly" : "weakly",
                   is_half ? ", float16" : "",
                   config.is_for_dla ? fmt::format(", for DLA core {}", config.dla_core) : ""));
  return std::string(plan_magic) + plan.SerializeAsString();
}

class Builder final : public nv::IBuilder, Counted {
 public:
  explicit Builder(nv::ILogger& logger) : logger_(logger) {}

  nv::INetworkDefinition* createNetworkV2(nv::NetworkDefinitionCreationFlags flags) override {
    return call(logger_, __func__, [&] {
      auto* network = new Network;
      network->is_strongly_typed =
          version() >= 110000 ||
          flags == 1U << static_cast<unsigned>(nv::NetworkDefinitionCreationFlag::kSTRONGLY_TYPED);
      network->builder = lifeline_.held;
      return network;
    });
  }

  nv::IBuilderConfig* createBuilderConfig() override {
    return call(logger_, __func__, [] { return new Config; });
  }

  nv::IOptimizationProfile* createOptimizationProfile() override {
    return call(logger_, __func__, [&] { return &profiles_.emplace_back(); });
  }

  nv::IHostMemory* buildSerializedNetwork(nv::INetworkDefinition& network,
                                          nv::IBuilderConfig& config) override {
    const auto& settings = static_cast<const Config&>(config);
    nv::IProgressMonitor* monitor = settings.monitor;
    if (monitor != nullptr) monitor->phaseStart("layers", nullptr, 2);
    auto* plan = call(logger_, __func__, [&] {
      if (monitor != nullptr && !monitor->stepComplete("layers", 0)) fail("it was stopped");
      return new HostBytes(build(static_cast<const Network&>(network), settings));
    });
    if (monitor != nullptr) monitor->phaseFinish("layers");
    return plan;
  }

 private:
  nv::ILogger& logger_;
  std::deque<ShapeProfile> profiles_;
  Lifeline lifeline_{"a builder outlives its networks"};
};

}  // namespace

SIMULATED void* createInferBuilder_INTERNAL(void* logger, std::int32_t headers) {
  nv::ILogger& told = start_with(logger, headers);
  return call(told, __func__, [&]() -> nv::IBuilder* { return new Builder(told); });
}

}  // namespace inferry::simulator::trt
