// Containers, builders and networks of a simulated libSNPE.so.
//
// A model's settings: nhwc, as the older converters make it; quantized, with "range" and "range.NAME";
// cpu_layer, for one that only the CPU runs; udo, the file name of the op package that it needs.
#include <atomic>
#include <fstream>
#include <mutex>
#include <utility>

#include "snpe_objects.h"

namespace inferry::simulator::snpe {
namespace {

constexpr std::string_view magic = "PK\3\4dlc.metadata";
constexpr int cpu = 0;
constexpr int dsp = 2;

using Container = Plain<ModelFile>;

std::set<std::string> op_packages;
std::atomic<bool> is_building = false;

struct Builder : Object {
  explicit Builder(Handle opened) : container(opened) {}

  Handle container;
  std::vector<int> order{cpu};
  std::vector<std::string> tensors, layers;
  std::map<std::string, Shape> shapes;
  int all_unconsumed = 0, user_buffers = 0, profile = 0, caches = 0;
};

struct Attributes : Object {
  explicit Attributes(const TensorInfo& info) : shape(info.shape), encoding(info.type, info.quantization) {}
  Shape shape;
  Encoding encoding;
};

class Network : public Object {
 public:
  explicit Network(const Builder& builder)
      : container_(builder.container), user_buffers_(builder.user_buffers != 0) {
    info = file().open({}).info();
    check_processors(builder.order);
    if (file().has("udo") && !op_packages.contains(file().get("udo")))
      throw Refusal{1107, "no package has the model's op"};
    Recipe recipe{.outputs = wanted_outputs(builder)};
    for (const auto& [name, shape] : builder.shapes) {
      if (find_named(info.inputs, name) == nullptr) throw Refusal{105, "no input " + name};
      recipe.shape[name] = file().has("nhwc") ? channels_first(shape) : shape;
    }
    session = started(file().open(recipe));
  }
  ~Network() override { require(registered.empty(), "memory must be deregistered"); }

  const ModelFile& file() const { return as<Container>(container_).value; }

  /// As the caller sees it.
  Tensor view_of(const std::string& name) const {
    const std::span<const Tensor> inputs = session->inputs();
    const std::span<const Tensor> outputs = session->outputs();
    const Tensor* tensor =
        find_named(inputs, name) != nullptr ? find_named(inputs, name) : find_named(outputs, name);
    if (tensor == nullptr) throw Refusal{204, "no tensor " + name};
    return file().has("nhwc") ? channels_last(*tensor) : *tensor;
  }

  TensorInfo stored(const std::string& name) const {
    TensorInfo tensor = view_of(name);
    if (is_float(tensor.type) && file().has("quantized"))
      tensor = {name, DataType::uint8, tensor.shape, Layout::any, file().range_of(name)};
    return tensor;
  }

  void execute(const BufferMap& inputs, const BufferMap& outputs) {
    const std::unique_lock lock(in_use_, std::try_to_lock);
    require(lock.owns_lock(), "a network is for one thread at a time");
    if (!user_buffers_) throw Refusal{120, "it was not built for user buffers"};
    if (inputs.value.size() != session->inputs().size() || outputs.value.size() != session->outputs().size())
      throw Refusal{210, "the maps must hold every tensor"};
    for (const auto& [name, buffer] : inputs.value) {
      const Tensor given = checked(name, as<Buffer>(buffer));
      copy_values(is_float(view_of(name).type) ? as_float32(given) : given, view_of(name));
    }
    session->execute();
    for (const auto& [name, handle] : outputs.value) {
      auto& buffer = as<Buffer>(handle);
      const Tensor result = view_of(name);
      if (buffer.encoding.quantization && is_float(result.type) && !registered.contains(name)) {
        const auto [lowest, highest] = std::ranges::minmax(result.to_floats());
        buffer.encoding.quantization = quantization_for(lowest, highest);
      }
      buffer.output_size = result.element_count() * size_of(buffer.encoding.type);
      if (buffer.output_size <= buffer.size) copy_values(result, checked(name, buffer));
    }
  }

  ModelInfo info;
  std::optional<Session> session;
  std::map<std::string, void*> registered;

 private:
  void check_processors(const std::vector<int>& order) const {
    if (order == std::vector{dsp} && !file().has("quantized"))
      throw Refusal{900, "the DSP takes only quantized layers"};
    if (file().has("cpu_layer") && std::ranges::count(order, cpu) == 0)
      throw Refusal{402, "no listed runtime takes a layer"};
  }

  std::vector<std::string> wanted_outputs(const Builder& builder) const {
    if (!builder.tensors.empty() && !builder.layers.empty())
      throw Refusal{108, "both layers and tensors are named"};
    std::vector<std::string> names = builder.tensors;
    for (const std::string& name : builder.tensors) {
      const auto makes_it = [&](const Layer& layer) { return std::ranges::count(layer.outputs, name) > 0; };
      if (std::ranges::none_of(info.layers, makes_it)) throw Refusal{403, "no tensor " + name};
    }
    for (const std::string& name : builder.layers) {
      const Layer* layer = find_named(info.layers, name);
      if (layer == nullptr) throw Refusal{403, "no layer " + name};
      names.insert(names.end(), layer->outputs.begin(), layer->outputs.end());
    }
    if (!names.empty()) return names;
    return builder.all_unconsumed != 0 ? names_of(info.outputs) : std::vector{info.outputs.back().name};
  }

  Tensor checked(const std::string& name, const Buffer& buffer) const {
    const TensorInfo own = stored(name);
    const bool converts = (is_float(own.type) || own.quantization) &&
                          (is_float(buffer.encoding.type) || buffer.encoding.quantization);
    if (registered.contains(name))
      require(registered.at(name) == buffer.data && is_shared(buffer.data), "registered memory must stay");
    if (own.type != buffer.encoding.type && (!converts || registered.contains(name)))
      throw Refusal{240, "the wrong encoding for " + name};
    Tensor tensor{{name, buffer.encoding.type, own.shape, Layout::any, buffer.encoding.quantization}};
    tensor.data = buffer.data;
    set_dense_strides(tensor);
    if (tensor.strides != buffer.strides || tensor.byte_size() > buffer.size)
      throw Refusal{203, "the wrong size or strides for " + name};
    return tensor;
  }

  Handle container_;
  bool user_buffers_;
  std::mutex in_use_;
};

std::unique_ptr<Object> build(const Builder& builder) {
  require(!is_building.exchange(true), "networks must be built one at a time");
  const std::shared_ptr<void> finish(nullptr, [](void*) { is_building = false; });
  auto network = std::make_unique<Network>(builder);
  std::string order;
  for (const int processor : builder.order) order += std::to_string(processor);
  note("order " + order);
  note("profile " + std::to_string(builder.profile));
  ModelFile& file = as<Container>(builder.container).value;
  if (builder.caches != 0 && builder.order[0] == dsp)
    note(std::exchange(file.settings["cache"], order) == order ? "cache used" : "cache made");
  return network;
}

template <class Value>
int set(const char* function, Handle builder, Value Builder::*member, const Value& value) {
  return status_of(function, [&] { as<Builder>(builder).*member = value; });
}

int register_memory(const char* function, Handle network, Handle map) {
  return status_of(function, [&] { as<Network>(network).registered = as<MemoryMap>(map).value; });
}

int deregister_memory(const char* function, Handle network, Handle names) {
  for (const std::string& name : as<Names>(names).value) {
    require(is_shared(as<Network>(network).registered[name]),
            "memory must be deregistered before it is freed");
    as<Network>(network).registered.erase(name);
  }
  return status_of(function, [] {});
}

}  // namespace

SIMULATED int Snpe_Util_AddOpPackage(const char* path) {
  const std::filesystem::path file = path;
  return status_of(__func__,
                   [&] {
                     if (!file.is_absolute() || !op_packages.insert(file.filename()).second)
                       throw Refusal{1106, "the package cannot be registered"};
                   }) == 0
             ? 1
             : 0;
}

SIMULATED Handle Snpe_DlContainer_OpenBuffer(const char* bytes, std::size_t size) {
  return handle_of(__func__, [&] {
    auto file = ModelFile::parse({bytes, size}, magic);
    if (!file) throw Refusal{311, "not a container that the simulator reads"};
    return std::make_unique<Container>(std::move(*file));
  });
}
SIMULATED int Snpe_DlContainer_Save(Handle container, const char* path) {
  return status_of(__func__, [&] {
    std::ofstream(path, std::ios::binary) << as<Container>(container).value.serialize(magic);
  });
}
SIMULATED int Snpe_DlContainer_Delete(Handle container) { return destroy<Container>(__func__, container); }

SIMULATED Handle Snpe_SNPEBuilder_Create(Handle container) {
  return create<Builder>(__func__, &as<Container>(container));
}
SIMULATED int Snpe_SNPEBuilder_Delete(Handle builder) { return destroy<Builder>(__func__, builder); }
SIMULATED int Snpe_SNPEBuilder_SetRuntimeProcessorOrder(Handle builder, Handle list) {
  return set(__func__, builder, &Builder::order, as<Processors>(list).value);
}
SIMULATED int Snpe_SNPEBuilder_SetOutputTensors(Handle builder, Handle list) {
  return set(__func__, builder, &Builder::tensors, as<Names>(list).value);
}
SIMULATED int Snpe_SNPEBuilder_SetOutputLayers(Handle builder, Handle list) {
  return set(__func__, builder, &Builder::layers, as<Names>(list).value);
}
SIMULATED int Snpe_SNPEBuilder_SetInputDimensions(Handle builder, Handle map) {
  return set(__func__, builder, &Builder::shapes, as<Shapes>(map).value);
}
SIMULATED int Snpe_SNPEBuilder_SetUnconsumedTensorsAsOutputs(Handle builder, int flag) {
  return set(__func__, builder, &Builder::all_unconsumed, flag);
}
SIMULATED int Snpe_SNPEBuilder_SetUseUserSuppliedBuffers(Handle builder, int flag) {
  return set(__func__, builder, &Builder::user_buffers, flag);
}
SIMULATED int Snpe_SNPEBuilder_SetPerformanceProfile(Handle builder, int profile) {
  return set(__func__, builder, &Builder::profile, profile);
}
SIMULATED int Snpe_SNPEBuilder_SetInitCacheMode(Handle builder, int flag) {
  return set(__func__, builder, &Builder::caches, flag);
}
SIMULATED int Snpe_SNPEBuilder_SetPlatformConfig(Handle /*builder*/, Handle platform) {
  return status_of(__func__, [&] { note("platform " + as<Platform>(platform).value); });
}
SIMULATED Handle Snpe_SNPEBuilder_Build(Handle builder) {
  return handle_of(__func__, [&] { return build(as<Builder>(builder)); });
}

SIMULATED int Snpe_SNPE_Delete(Handle network) { return destroy<Network>(__func__, network); }
SIMULATED Handle Snpe_SNPE_GetInputTensorNames(Handle network) {
  return create<Names>(__func__, names_of(as<Network>(network).info.inputs));
}
SIMULATED Handle Snpe_SNPE_GetOutputTensorNames(Handle network) {
  std::vector<std::string> names;  // Backwards, for no order is promised.
  for (const Tensor& output : as<Network>(network).session->outputs())
    names.insert(names.begin(), output.name);
  return create<Names>(__func__, names);
}
SIMULATED Handle Snpe_SNPE_GetOutputTensorNamesByLayerName(Handle network, const char* name) {
  const Layer* layer = find_named(as<Network>(network).info.layers, name);
  return create<Names>(__func__, layer != nullptr ? layer->outputs : std::vector<std::string>{});
}
SIMULATED Handle Snpe_SNPE_GetInputOutputBufferAttributes(Handle network, const char* name) {
  return handle_of(__func__, [&] { return std::make_unique<Attributes>(as<Network>(network).stored(name)); });
}
SIMULATED int Snpe_SNPE_ExecuteUserBuffers(Handle network, Handle inputs, Handle outputs) {
  return status_of(__func__,
                   [&] { as<Network>(network).execute(as<BufferMap>(inputs), as<BufferMap>(outputs)); });
}
SIMULATED int Snpe_SNPE_RegisterIonBuffers(Handle network, Handle map) {
  return register_memory(__func__, network, map);
}
SIMULATED int Snpe_SNPE_RegisterUserMemoryMappedBuffers(Handle network, Handle map) {
  return register_memory(__func__, network, map);
}
SIMULATED int Snpe_SNPE_DeregisterIonBuffers(Handle network, Handle names) {
  return deregister_memory(__func__, network, names);
}
SIMULATED int Snpe_SNPE_DeregisterUserMemoryMappedBuffers(Handle network, Handle names) {
  return deregister_memory(__func__, network, names);
}

SIMULATED int Snpe_IBufferAttributes_Delete(Handle attributes) {
  return destroy<Attributes>(__func__, attributes);
}
SIMULATED Handle Snpe_IBufferAttributes_GetDims(Handle attributes) {
  return create<Dims>(__func__, as<Attributes>(attributes).shape);
}
SIMULATED int Snpe_IBufferAttributes_GetEncodingType(Handle attributes) {
  return as<Attributes>(attributes).encoding.number();
}
SIMULATED Handle Snpe_IBufferAttributes_GetEncoding_Ref(Handle attributes) {
  return status_of(__func__, [] {}) == 0 ? &as<Attributes>(attributes).encoding : nullptr;
}

}  // namespace inferry::simulator::snpe
