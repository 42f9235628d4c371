// What a backend module implements. This interface is private: modules are built with the library that loads
// them, so C++ types and exceptions may cross it. Modules do not link that library; backends/support holds
// what they share.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "core/data/image_transform.h"
#include "core/ops/op_kernel.h"
#include "core/text.h"
#include "inferry/devices.h"
#include "inferry/log.h"
#include "inferry/model.h"
#include "inferry/plugin.h"
#include "inferry/tensor.h"

namespace inferry::runtime {

enum class Format { onnx, openvino_ir, rknn, dlc, tensorrt_plan };

/// A runtime's own options: those of `--set RUNTIME.KEY=VALUE`, by their keys.
using Settings = std::map<std::string, std::string>;

/// How the thread budget is spent: `workers` executions at once, with `threads` each.
struct Concurrency {
  int workers = 1;
  int threads = 1;
  int batch = 1;  ///< The most inputs that one execution is given, where the model leaves that open.

  auto operator<=>(const Concurrency&) const = default;
};

struct CompileRequest {
  Format format = Format::onnx;
  std::string_view bytes{};

  /// The file, for a compiled format or a precompiled model; for other ONNX, the folder of external weights.
  std::filesystem::path path{};
  bool is_precompiled = false;  ///< It is ONNX around what a provider has compiled.

  /// ONNX models arrive with these applied already.
  std::map<std::string, Shape> shapes{};
  std::vector<std::string> outputs{};

  /// What an ONNX model declares, for runtimes that rename or drop tensors.
  std::vector<std::string> input_names{};
  std::vector<std::string> output_names{};
  bool has_open_axes = false;  ///< So its inputs may come in ever new shapes.

  std::set<std::string> data_inputs{};  ///< These get no pixels, whatever their shape suggests.

  std::string device{};     ///< Or several, joined by '+', for a backend that `shares_layers`.
  bool may_use_cpu = true;  ///< For the nodes that the device does not take.
  Settings settings{};
  Profile profile = Profile::latency;
  Precision precision = Precision::float32;  ///< Never `automatic`.
  Concurrency concurrency{};

  const OpLibrary* ops = nullptr;  ///< It outlives the executable.
  OpKernels kernels{};             ///< For the wrapper nodes, by their keys.
  bool is_saved = false;           ///< `bytes` are what an earlier request's `save_to` received.
  std::string* save_to = nullptr;  ///< If set, receives a form that loads without compiling, if there is one.

  /// A model is compiled in several shapes and parts, and this tells each text once for all of them.
  std::function<void(const std::string&)> warn{};
};

/// Which candidates of a detector's float output, of three axes, its decoder will look at.
struct Sieve {
  std::size_t output = 0;
  bool channels_last = false;  ///< The axes are [batch, candidate, channel], not [batch, channel, candidate].
  int first_score = 0;
  int scores = 0;
  float threshold = 0;  ///< A negative score may be a logit, so it lets all candidates pass.

  bool operator==(const Sieve&) const = default;
};

/// One thread's state for executing. Tensors are addressed by position.
///
/// A runtime either computes in the caller's memory, and implements `bind_input` and `bind_output`, or
/// `lends_memory` of its device's, and implements `lend_input`.
class Context {
 public:
  virtual ~Context() = default;

  /// The memory is dense, and used in place by every execution until it is bound anew.
  virtual void bind_input(std::size_t /*index*/, const Tensor& /*tensor*/) {}
  virtual void bind_output(std::size_t /*index*/, const Tensor& /*tensor*/) {}

  /// Sets the data, and the strides if rows are padded, for the tensor's shape. They hold until the next
  /// call.
  virtual void lend_input(std::size_t /*index*/, Tensor& /*tensor*/) {}

  /// The input is about to be filled anew, so what `preprocess` took over no longer counts.
  virtual void refill_input(std::size_t /*index*/) {}

  /// A host picture in the device's memory, if `preprocess` would take it from there; else an empty frame.
  /// It serves other contexts too, and needs the original no longer.
  virtual Frame upload(std::size_t /*index*/, const Frame& /*picture*/, const ImageTransform& /*transform*/) {
    return {};
  }

  /// Whether the device has taken over preparing that item of an input's batch. The picture may lie in any
  /// memory. A context that reads it later keeps it until then.
  virtual bool preprocess(std::size_t /*index*/, std::size_t /*item*/, const Frame& /*picture*/,
                          const ImageTransform& /*transform*/) {
    return false;
  }

  /// Waits for what `preprocess` took over, and makes the lent input show it.
  virtual void fetch_input(std::size_t /*index*/) {}

  /// From now on, candidates that do not pass may read as zeros. Without a sieve, all come back again.
  virtual void sift(const std::optional<Sieve>& /*sieve*/) {}

  virtual void execute() = 0;

  /// Sets the shape and dense data of an output that is not bound. They hold until the next execution.
  /// Lent memory keeps its address where all shapes are static, and may be viewed before any execution.
  virtual void view_output(std::size_t index, Tensor& tensor) = 0;

  std::int64_t copied_bytes = 0;  ///< Of pictures, by the host, in all its `upload`s and `preprocess`es.
};

/// A compiled network. It is shared between threads, and outlives its contexts.
class Executable {
 public:
  virtual ~Executable() = default;
  virtual std::unique_ptr<Context> create_context() = 0;

  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  bool lends_memory = false;
  bool takes_channels_last = false;        ///< A bound NCHW picture may lie in memory as NHWC, and best does.
  std::optional<std::int64_t> most_batch;  ///< Where the batch is dynamic but bounded.

  // What only the runtime can read from a compiled file.
  std::string recipe;                 ///< Text that the converter stored, which may be a recipe.
  bool normalises = false;            ///< Mean and deviation are built in, so it takes plain pixels.
  std::optional<Size> usual_picture;  ///< Where the size is dynamic, one that it surely takes.
};

/// How a device of a runtime is best used. Nothing above the backends goes by a runtime's name.
struct Capabilities {
  bool prefers_lowering = true;             ///< Standard nodes run better than a custom op's own kernel.
  bool has_cheap_variants = true;           ///< Quick compiling and calls make more shapes and parts pay.
  bool needs_unsigned_activations = false;  ///< It computes wrongly with int8 ones.
  bool shares_layers = false;               ///< Of several devices, a layer gets the first that can run it.
  bool compiles_own_format = false;         ///< Even that is prepared for the device, and so is cached.
  bool has_own_plugins = false;             ///< `-p` may name libraries that were written for it.
  bool needs_mixed_graph = false;           ///< It computes in a lower precision only where the graph does.
  bool sifts_outputs = false;               ///< It implements `Context::sift`.
  bool lacks_float32 = false;               ///< So it is asked for float16 whatever the options say.

  /// If set, a dynamic batch is compiled for up to this many, unless its setting `max_batch` says more.
  std::optional<int> usual_batch{};

  MemoryKind reads_frames_in = MemoryKind::host;  ///< Pictures that lie there need not come to the host.

  /// The beginnings of the settings that have no part in what is compiled and saved.
  std::vector<std::string> run_time_settings{};

  /// Settings that each make tensors travel another way, and must give the same values.
  Settings other_transfers{};

  /// If set, the device has instructions for this one, and may well be faster in it than in float32.
  std::optional<Precision> lower_precision{};
};

/// Any function may throw std::exception with a message for the user, which leads on to the next runtime.
/// Only `UsageError`, as for a wrong setting, does not.
class Backend {
 public:
  virtual ~Backend() = default;
  virtual std::string version() const = 0;
  virtual Capabilities capabilities(const std::string& /*device*/) const { return {}; }

  /// For a runtime that `has_own_plugins`: loads a library of them, and tells whether any computes that op.
  virtual void load_plugins(const std::filesystem::path& /*file*/) {}
  virtual bool has_op(const std::string& /*type*/) { return false; }

  /// The devices worth listing, the default first.
  virtual std::vector<std::string> device_names() const = 0;
  virtual DeviceStatus device(const std::string& name) const = 0;

  virtual std::unique_ptr<Executable> compile(const CompileRequest& request) = 0;

 protected:
  DeviceStatus no_such_device(const std::string& name) const {
    return {.name = name, .problem = "it has no device \"" + name + "\"; use " + join(device_names())};
  }
};

using Log = void (*)(LogLevel level, std::string_view origin, std::string_view text);

struct Host {
  Log log;
  void (*progress)(const Progress& progress);

  // For what speeds up compiling, and belongs to no one model.
  std::optional<std::string> (*load_cached)(const std::string& key);
  void (*store_cached)(const std::string& key, std::string_view bytes);

  /// Where this installation keeps the runtime's libraries, if it does.
  std::filesystem::path vendor_folder;
};

struct BackendTable {
  static constexpr const char* id = "inferry.backend/" INFERRY_VERSION;

  /// Throws, with the cure, if the runtime cannot be used on this machine.
  std::unique_ptr<Backend> (*create)(const Host& host);
};

template <class Implementation>
inline constexpr BackendTable backend_table{
    [](const Host& host) -> std::unique_ptr<Backend> { return std::make_unique<Implementation>(host); }};

}  // namespace inferry::runtime

/// Defines the entry of the module whose backend is `inferry::NAME::Backend`.
#define INFERRY_BACKEND(name) \
  INFERRY_PLUGIN(             \
      #name, INFERRY_VERSION, \
      {inferry::runtime::BackendTable::id, &inferry::runtime::backend_table<inferry::name::Backend>})
