#pragma once

#include "families/recognition/family.h"
#include "io/plugins/plugin_host.h"
#include "predict/fast_yolo/specialisation.h"
#include "predict/plan/ports.h"
#include "runtime/network.h"

namespace inferry::predict {

class BatchTrust;
class Runner;
struct RunnerContext;

/// A plugin's task, and which of its halves are used.
struct TaskChoice {
  std::shared_ptr<const Plugin> plugin{};
  const inferry_task* table = nullptr;
  bool prepares = false;
  bool decodes = false;
};

/// Everything about how one artifact is fed and read. It does not change once it is made.
struct Plan {
  Recipe recipe{};  ///< Complete, but for `size` where pictures keep their own.
  std::vector<Port> ports{};
  std::int64_t batch = 1;                   ///< As the model fixes it, or `dynamic`.
  std::vector<std::size_t> read_outputs{};  ///< Those that are not state.
  families::Decoder decode{};               ///< Empty for raw outputs.
  std::function<Size(Size)> input_size{};   ///< If set, each picture's own; see `Match::input_size`.
  bool keeps_height = false;                ///< See `Match::keeps_height`.
  std::string unread{};                     ///< If set, why pictures are refused.
  std::unique_ptr<Runner> (*make_runner)(RunnerContext&, const runtime::Target&, const Plan&) = nullptr;
  TaskChoice task{};
  ModelView view{};

  /// How large a batch has proved to work, which is found out as it runs. Null where the batch is 1.
  std::shared_ptr<BatchTrust> batch_trust{};

  std::optional<Specialisation> specialisation{};  ///< If set, it is how pictures are run.
  std::string unspecialised{};                     ///< Else why not, where the model is a YOLO.

  /// An 8-bit model can make a whole step of half a level. So as exported it gets OpenCV's very pixels, and
  /// then gives its exporter's very results.
  bool rounds_as_opencv = false;
  /// If set, the scores as exported share a quantization scale of this with the boxes.
  float score_step = 0;

  /// Makes `decode` again, for a recipe with another conf, classes or the like.
  std::function<families::Decoder(const Recipe&)> make_decoder{};

  /// The input's size for a picture, unless it is specialised.
  Size size_for(Size picture) const {
    return input_size ? input_size(picture) : recipe.size.value_or(picture);
  }

  /// What to compile. Pictures fix their input's shape, which runtimes reward.
  runtime::VariantKey variant(bool for_pictures, bool batched, runtime::Concurrency concurrency) const;
  runtime::VariantKey variant_at(Size size, bool batched, runtime::Concurrency concurrency) const;
};

struct PlanRequest {
  runtime::Network& network;
  const runtime::Target& target;
  runtime::Concurrency concurrency;  ///< That of the caller, who can then reuse what a probe compiles.
  Recipe stated;                     ///< By the user's options and recipe file.
  TaskChoice task{};
  bool is_for_recipe = false;  ///< Only its recipe is wanted: nothing will be run or decoded by it.
  bool must_resize = false;    ///< So it is specialised even for a device that runs no faster for it.
};

families::Metadata metadata_of(const runtime::Artifact& artifact);

/// What is stated beats the model's metadata, which beats what its graph and shapes show.
Plan make_plan(const PlanRequest& request);

}  // namespace inferry::predict
