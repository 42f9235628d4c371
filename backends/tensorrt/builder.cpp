#include "builder.h"

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "core/text.h"
#include "support/shape_ranges.h"

namespace inferry::tensorrt {
namespace {

/// TensorRT's phases nest, and are of any length, so the bar counts their steps as they become known.
class ProgressBar final : public nv::IProgressMonitor {
 public:
  explicit ProgressBar(const runtime::Host& host) : host_(host) {}
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() override { host_.progress({.job = job, .finished = true}); }

  void phaseStart(const char* phase, const char* /*parent*/, std::int32_t steps) noexcept override {
    const std::lock_guard lock(mutex_);
    steps_left_[phase] = steps;
    total_ += steps;
  }

  bool stepComplete(const char* phase, std::int32_t /*step*/) noexcept override {
    const std::lock_guard lock(mutex_);
    --steps_left_[phase];
    host_.progress({job, "steps", ++done_, total_});
    return true;
  }

  void phaseFinish(const char* phase) noexcept override {
    const std::lock_guard lock(mutex_);
    total_ -= std::exchange(steps_left_[phase], 0);
  }

 private:
  static constexpr const char* job = "building a TensorRT engine";
  const runtime::Host& host_;
  std::mutex mutex_;
  std::map<std::string, int> steps_left_;
  double done_ = 0;
  double total_ = 0;
};

/// Up to TensorRT 10, a lower precision is a flag on a weakly typed network. From 11, types are the graph's.
std::unique_ptr<nv::INetworkDefinition> create_network(
    nv::IBuilder& builder, [[maybe_unused]] const runtime::CompileRequest& request) {
  nv::NetworkDefinitionCreationFlags flags = 0;
#if NV_TENSORRT_MAJOR < 11
  if (request.precision == Precision::float32)
    flags = 1U << static_cast<unsigned>(nv::NetworkDefinitionCreationFlag::kSTRONGLY_TYPED);
#endif
  return std::unique_ptr<nv::INetworkDefinition>(builder.createNetworkV2(flags));
}

void set_precision(const runtime::CompileRequest& request,
                   [[maybe_unused]] const nv::INetworkDefinition& network, nv::IBuilderConfig& config) {
  // It would round what is multiplied to 10 bits.
  if (request.precision == Precision::float32) config.clearFlag(nv::BuilderFlag::kTF32);
#if NV_TENSORRT_MAJOR < 11
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
  if (request.precision == Precision::float32) return;
  config.setFlag(request.precision == Precision::float16 ? nv::BuilderFlag::kFP16 : nv::BuilderFlag::kBF16);
  for (std::int32_t i = 0; i < network.getNbLayers(); ++i) {
    const nv::LayerType type = network.getLayer(i)->getType();
    if (type == nv::LayerType::kQUANTIZE || type == nv::LayerType::kDEQUANTIZE)
      config.setFlag(nv::BuilderFlag::kINT8);
  }
#pragma GCC diagnostic pop
#endif
}

void parse(Library& library, nvonnxparser::IParser& parser, const runtime::CompileRequest& request) {
  const fs::path location = request.path / "model.onnx";  // External weights are looked for beside it.
  if (parser.parse(request.bytes.data(), request.bytes.size(),
                   request.path.empty() ? nullptr : location.c_str()))
    return;
  std::vector<std::string> errors;
  bool blames_quantization = false;
  for (int i = 0; i < parser.getNbErrors(); ++i) {
    const nvonnxparser::IParserError& error = *parser.getError(i);
    blames_quantization |=
        error.node() >= 0 && std::string_view(error.nodeOperator()).ends_with("uantizeLinear");
    errors.push_back(error.node() < 0 ? error.desc()
                                      : fmt::format("node \"{}\" ({}): {}", error.nodeName(),
                                                    error.nodeOperator(), error.desc()));
  }
  if (errors.empty()) library.logger.fail("its parser refused the model");
  library.logger.forget_errors();
  if (blames_quantization) {
    errors.resize(1);  // Every layer would say the same.
    errors.emplace_back("quantize the float model with `inferry convert --to int8 --target tensorrt`");
  }
  fail("its parser refused the model: {}", join(errors, "; "));
}

std::vector<backends::ShapeRange> ranges_for(const nv::INetworkDefinition& network,
                                             const backends::Options& options, bool is_for_dla) {
  std::vector<TensorInfo> inputs;
  backends::AxisNames names;
  for (std::int32_t i = 0; i < network.getNbInputs(); ++i) {
    const nv::ITensor& input = *network.getInput(i);
    inputs.push_back({.name = input.getName(), .shape = shape_of(input.getDimensions())});
    for (std::int32_t axis = 0; axis < input.getDimensions().nbDims; ++axis) {
      const char* name = input.getDimensionName(axis);
      names[input.getName()].emplace_back(name != nullptr ? name : "");
    }
  }
  std::vector<backends::ShapeRange> ranges = backends::choose_ranges(inputs, options, names);
  for (backends::ShapeRange& range : ranges) {
    if (is_for_dla) range.least = range.most = range.usual;  // It takes one shape.
  }
  return ranges;
}

void add_profile(Library& library, nv::IBuilder& builder, const std::vector<backends::ShapeRange>& ranges,
                 nv::IBuilderConfig& config) {
  if (ranges.empty()) return;
  nv::IOptimizationProfile* profile = builder.createOptimizationProfile();  // The builder owns it.
  for (const backends::ShapeRange& range : ranges) {
    const auto set = [&](nv::OptProfileSelector which, const Shape& shape) {
      if (profile == nullptr || !profile->setDimensions(range.input.c_str(), which, dims_of(shape)))
        library.logger.fail("it refused the shapes of " + range.input);
    };
    set(nv::OptProfileSelector::kMIN, range.least);
    set(nv::OptProfileSelector::kOPT, range.usual);
    set(nv::OptProfileSelector::kMAX, range.most);
    library.logger.tell(
        range.is_assumed ? LogLevel::info : LogLevel::debug,
        fmt::format("\"{}\" is built for shapes {}; --set tensorrt.min, opt and max change that", range.input,
                    range.describe()));
  }
  if (config.addOptimizationProfile(profile) < 0) library.logger.fail("it refused the optimization profile");
}

/// What TensorRT has measured of its kernels on this GPU, for any model. It must outlive the build.
class TimingCache {
 public:
  TimingCache(Library& library, nv::IBuilderConfig& config, const std::string& gpu)
      : host_(library.host), key_(fmt::format("timing {} {}", library.version(), gpu)) {
    std::ranges::replace_if(
        key_, [](unsigned char c) { return std::isalnum(c) == 0; }, '-');
    for (const std::string& stored : {host_.load_cached(key_).value_or(""), std::string()}) {
      cache_.reset(config.createTimingCache(stored.empty() ? nullptr : stored.data(), stored.size()));
      if (cache_ && config.setTimingCache(*cache_, false)) return;
      library.logger.forget_errors();
    }
    cache_.reset();
  }

  void store() const {
    const std::unique_ptr<nv::IHostMemory> bytes(cache_ ? cache_->serialize() : nullptr);
    if (bytes) host_.store_cached(key_, {static_cast<const char*>(bytes->data()), bytes->size()});
  }

 private:
  const runtime::Host& host_;
  std::string key_;
  std::unique_ptr<nv::ITimingCache> cache_;
};

}  // namespace

std::string build_plan(Library& library, const runtime::CompileRequest& request,
                       const backends::Options& options, const std::string& gpu, std::optional<int> dla) {
  if (request.is_precompiled)
    fail("it was compiled ahead for a provider of ONNX Runtime; give the original model");
  ProgressBar progress(library.host);
  const std::unique_ptr<nv::IBuilder> builder = library.create_builder();
  const std::unique_ptr<nv::INetworkDefinition> network = create_network(*builder, request);
  std::optional<TimingCache> timings;
  const std::unique_ptr<nv::IBuilderConfig> config(builder->createBuilderConfig());
  if (!network || !config) library.logger.fail("its builder did not start");
  const std::unique_ptr<nvonnxparser::IParser> parser =
      library.create_parser(*network);  // It holds the weights.
  parse(library, *parser, request);

  set_precision(request, *network, *config);
  add_profile(library, *builder, ranges_for(*network, options, dla.has_value()), *config);
  if (dla) {
    config->setDefaultDeviceType(nv::DeviceType::kDLA);
    config->setDLACore(*dla);
    config->setFlag(nv::BuilderFlag::kGPU_FALLBACK);
  }
  if (const auto megabytes = options.positive("workspace"))
    config->setMemoryPoolLimit(nv::MemoryPoolType::kWORKSPACE, static_cast<std::size_t>(*megabytes) << 20U);
  if (const auto level = options.word("level", {"0", "1", "2", "3", "4", "5"}))
    config->setBuilderOptimizationLevel(std::stoi(*level));
  if (options.flag("timing_cache", true)) timings.emplace(library, *config, gpu);
  config->setProgressMonitor(&progress);

  library.logger.tell(LogLevel::info,
                      "building an engine for this GPU, which may take minutes; it is kept for the next run");
  const std::unique_ptr<nv::IHostMemory> plan(builder->buildSerializedNetwork(*network, *config));
  if (!plan) library.logger.fail("it could not build an engine");
  if (timings) timings->store();
  return {static_cast<const char*>(plan->data()), plan->size()};
}

}  // namespace inferry::tensorrt
