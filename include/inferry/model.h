#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "inferry/attributes.h"
#include "inferry/export.h"
#include "inferry/frame.h"
#include "inferry/input.h"
#include "inferry/plugin.h"
#include "inferry/recipe.h"
#include "inferry/result.h"
#include "inferry/tensor.h"

namespace inferry {

enum class Profile {
  latency,      ///< All threads work on one execution.
  throughput,   ///< One thread an execution, for callers that run several at once.
  power_saving  ///< Half of the threads, which sleep instead of spinning while they wait.
};

/// What the runtime may compute in. It does not change the types of inputs and outputs.
enum class Precision {
  float32,
  float16,
  bfloat16,
  automatic  ///< The fastest whose results agree with float32's on the first real inputs. Until then,
             ///< float32.
};

/// As `--precision` spells it.
INFERRY_API std::string_view to_string(Precision precision);

/// How a custom operator is computed: by its own code, or as standard ONNX nodes.
enum class OpForm { kernel, lowering };

struct ModelOptions {
  /// In order of preference, each "runtime" or "runtime:device". Empty, or "auto", tries every installed one.
  std::vector<std::string> runtimes{};
  bool strict = false;  ///< Fail instead of falling back to the CPU after `runtimes`.

  Profile profile = Profile::latency;
  Precision precision = Precision::float32;
  int threads = 0;  ///< 0, and the upper bound, is what the process's affinity and cgroup quota allow.

  bool as_exported = false;  ///< Never rewrite the graph for speed.
  Recipe recipe{};           ///< Beats the recipe file, the model's metadata and what its graph shows.

  std::vector<std::string> plugins{};             ///< Names or paths.
  std::map<std::string, std::string> settings{};  ///< The plugins' options, as "key" or "plugin.key".

  /// From `op::define`. They beat the plugins' ops, and those the bundled ones.
  std::vector<inferry_interface> ops{};
  std::map<std::string, OpForm> op_forms{};  ///< By op, or under "" for all. By default each runtime chooses.
};

/// Which objects a later model of a cascade looks at, and how they are cut out.
struct CascadeOptions {
  std::string name{};             ///< For results; by default the model's file name without its extension.
  std::vector<std::string> on{};  ///< The first model's classes, by name or number; empty for all.
  float margin = 0;               ///< Added to each side of a box, as a fraction of its width or height.
  float min_size = 0;             ///< Boxes that are fewer pixels wide or high are passed over.

  /// Whether an object with the five keypoints of a face is aligned to ArcFace's template. By default it is,
  /// for a model whose task is `embed`.
  std::optional<bool> align_faces{};
};

/// Named photos, which label the embeddings that are like theirs; see docs/reference/cascades.md.
struct GalleryOptions {
  std::filesystem::path folder{};         ///< Of NAME.jpg or NAME/*.jpg.
  std::optional<float> min_similarity{};  ///< The least cosine of a match; by default 0.4.
  std::string follower{};  ///< The name of the one model of a cascade that it is for; empty for all.
};

struct SaveOptions {
  /// Keep the ONNX model, from which any other runtime, version or device can compile.
  bool portable = true;
};

/// A model held in memory. Everything is copied while it is opened.
struct ModelBytes {
  std::span<const std::byte> model{};

  /// External weights, by the file name that the model gives them.
  std::map<std::string, std::span<const std::byte>> weights{};
};

/// A runtime that was passed over.
struct RuntimeAttempt {
  std::string runtime{};
  std::string reason{};
};

struct RuntimeChoice {
  std::string runtime{};  ///< As "runtime:device".
  std::string version{};
  std::vector<RuntimeAttempt> rejected{};
  Precision precision = Precision::float32;  ///< What it is asked for now; never `automatic`.
};

/// What "auto" measured of one CPU runtime in one precision.
struct RuntimeTime {
  std::string runtime{};
  Precision precision = Precision::float32;
  double seconds = 0;     ///< Of one execution on one thread.
  std::string problem{};  ///< If set, why it has no time.
  bool wins =
      false;  ///< Among those of its precision. The first guess does, unless another is clearly faster.
};

struct Layer {
  std::string name{};
  std::string op{};
  std::vector<std::string> inputs{};
  std::vector<std::string> outputs{};
  bool custom = false;  ///< The op is not one of ONNX's own.
};

/// A custom node, as the runtime in use would compute it.
struct CustomNode {
  std::string node{};
  std::string op{};
  unsigned version = 0;
  OpForm form = OpForm::kernel;
};

/// What a model file holds.
struct ModelInfo {
  std::string name{};
  std::string format{};
  std::vector<TensorInfo> inputs{};
  std::vector<TensorInfo> outputs{};
  std::vector<Layer> layers{};  ///< Empty for compiled formats.
  std::map<std::string, std::string> metadata{};
};

namespace detail {
struct ModelAccess;
}

/// A network and the runtimes that may run it. Any number of threads may use it; copies share everything.
///
/// Opening reads and checks the file and finds a usable runtime. The network is compiled when it is first
/// needed, in the shape that is needed. A runtime that fails then, or later, gives way to the next one.
class INFERRY_API Model {
 public:
  /// Opens a file, an exported folder, or "hf://OWNER/REPO/FILE".
  explicit Model(const std::filesystem::path& path, const ModelOptions& options = {});
  explicit Model(const ModelBytes& bytes, const ModelOptions& options = {});

  /// Opens one network that is stored in several formats; each runtime takes its own, or else ONNX.
  static Model from_files(const std::vector<std::filesystem::path>& paths, const ModelOptions& options = {});

  Result predict(const std::filesystem::path& image) const;
  Result predict(const Frame& frame) const;

  /// Each call stands alone: a stateful model starts from zeros. A `Pipeline` carries state along a source.
  Result predict(const Input& input) const;

  /// For `cv::Mat`, include <inferry/opencv.h>.
  template <class Picture, class = decltype(&FrameAdapter<Picture>::convert)>
  Result predict(const Picture& picture) const {
    return predict(FrameAdapter<Picture>::convert(picture));
  }

  /// A cascade: it predicts as this model does, then runs `next` on each object's crop, and gives what that
  /// finds in `Detection::then`. Calling it again adds another model for the same objects.
  Model then(const Model& next, const CascadeOptions& options = {}) const;

  /// This model or cascade, with the names that match each embedding as `classes` beside it. The photos are
  /// read now, and go through the embedding model and the one that leads it. They are read again if that
  /// model is changed, or is given to `then`.
  Model with_gallery(const GalleryOptions& options) const;

  /// This model with the keys that `changes` sets. The two share their weights and what is compiled.
  Model with_recipe(const Recipe& changes) const;

  /// A model in which a node, named by itself or its output, is a registered op instead.
  Model with_node_replaced(const std::string& node, const std::string& op,
                           const Attributes& attributes = {}) const;

  /// A model in which whatever read that tensor reads a registered op's result of it instead.
  Model with_op_after(const std::string& tensor, const std::string& op,
                      const Attributes& attributes = {}) const;

  /// As .ferry, an engine file that is compiled for each of `runtimes`, or else for the runtime in use.
  /// As .onnx, the model with every custom op lowered. The file appears whole or not at all.
  void save(const std::filesystem::path& file, const SaveOptions& options = {}) const;

  ModelInfo info() const;

  /// Throws if an op is unknown or a node does not fit its op.
  std::vector<CustomNode> custom_nodes() const;

  /// How `predict` reads this model. Throws where the model leaves that open, naming the option to set.
  Recipe recipe() const;

  /// What is done to the graph for speed, or why nothing is, in sentences for people.
  std::vector<std::string> specialisation() const;

  /// Which runtime is in use, and why not the earlier ones. Compiles the network if nothing has yet.
  RuntimeChoice runtime() const;

  /// Empty until a long run under "auto" has had them timed on this machine, and where runtimes are named.
  std::vector<RuntimeTime> runtime_times() const;

 private:
  friend struct detail::ModelAccess;
  struct Impl;
  explicit Model(std::shared_ptr<Impl> impl);
  std::shared_ptr<Impl> impl_;
};

}  // namespace inferry
