// Makes a plan: gathers the facts, has a family recognise them, and completes the recipe.
#include "predict/plan/plan.h"

#include <algorithm>
#include <utility>

#include "config/labels.h"
#include "config/recipe_keys.h"
#include "core/data/tensor.h"
#include "core/error.h"
#include "core/log.h"
#include "families/recognition/competition.h"
#include "graph/input_range.h"
#include "predict/data_inputs.h"
#include "predict/fast_yolo/specialise.h"
#include "predict/plan/batch_trust.h"
#include "predict/plan/plan_checks.h"
#include "predict/plan/prober.h"
#include "predict/plugin/plugin_runner.h"
#include "predict/runner.h"

namespace inferry::predict {
namespace {

class Planner {
 public:
  explicit Planner(const PlanRequest& request) : request_(request), artifact_(*request.target.artifact) {}

  Plan make() {
    plan_.make_runner = new_runner<Runner>;
    plan_.task = request_.task;
    recipe_ = request_.stated;
    check_values(recipe_);
    if (recipe_.std && std::ranges::max(*recipe_.std) < 1 && recipe_.outputs.empty() &&
        recipe_.task != TaskKind::raw) {
      log::warning(
          "mean and std are on the scale of 0 to 255; if these are torchvision's numbers, multiply them by "
          "255");
    }
    gather_facts();
    if (picture_ != nullptr) settle_picture();
    fill_from(recipe_, facts_.metadata.recipe);
    const std::optional<float> white = follow_own_scaling();
    settle_outputs();
    const bool is_normalisation_known = recipe_.mean || recipe_.std;
    if (plan_.task.decodes) {
      recognise_for_plugin(facts_, request_.stated, recipe_);
    } else {
      choose_decoder();
    }
    recipe_.labels = fitted(std::move(recipe_.labels), 0);  // Where no family has counted the classes.
    if (facts_.has_open_size && !recipe_.size && !plan_.input_size) settle_open_size();
    fill_presets(plan_.ports, recipe_, recipe_.size.value_or(facts_.size));
    if (picture_ != nullptr) {
      complete_picture();
      if (white && plan_.unread.empty() && !plan_.task.prepares) {
        log::info(
            "{} normalises its input itself, so it gets {} from 0 to {}; --color, --mean and --std change "
            "that",
            artifact_.name, recipe_.color == ColorOrder::bgr ? "BGR" : "RGB", *white);
      }
      check_grid(artifact_, plan_);
      if (!plan_.task.prepares) fit_input_range(request_, is_normalisation_known, plan_);
    }
    attach_plugin(facts_, request_.target, plan_);
    plan_.score_step = crushed_score_step(facts_, plan_);
    if (!request_.is_for_recipe) {
      specialise(request_, facts_, plan_);
      if (plan_.specialisation) prober_.release();
      if (plan_.score_step > 0) warn_of_crushed_scores(request_, plan_);
    }
    if (recipe_.agnostic == false) recipe_.agnostic.reset();  // Plans that do the same then read the same.
    return std::move(plan_);
  }

 private:
  void gather_facts() {
    const runtime::VariantKey key{
        recipe_.shape, recipe_.outputs, request_.concurrency, {}, data_inputs_of(recipe_)};
    facts_.model = artifact_.name;
    facts_.metadata = metadata_of(artifact_);
    facts_.probe = [this]() -> const std::vector<Tensor>& { return probe(); };
    facts_.probe_with = [this](Size size, const families::Pattern& pattern) {
      if (facts_.has_open_size) return prober_.run_open(size, pattern);
      return size == facts_.size ? prober_.run_fixed(size, pattern) : std::vector<Tensor>{};
    };
    if (artifact_.graph) {
      const graph::Graph graph = runtime::edited_graph(artifact_, key);
      facts_.inputs = graph.inputs();
      facts_.traits = graph::traits_of(graph);
      declared_ = graph.outputs();
    } else {
      const auto executable = request_.network.compile(request_.target, key);
      facts_.inputs = executable->inputs;
      declared_ = executable->outputs;
      fill_from(facts_.metadata.recipe, {.size = executable->usual_picture});
    }
    if (recipe_.antialias == false) facts_.metadata.recipe.interpolation.reset();
    if (!recipe_.outputs.empty()) {  // The metadata speaks of other outputs.
      facts_.metadata.recipe.task.reset();
      facts_.metadata.recipe.head.reset();
      facts_.metadata.recipe.activation.reset();
    }
    plan_.ports = ports_of(facts_.inputs, declared_, recipe_, facts_.traits.dataflow.get());
    plan_.batch = batch_of(plan_.ports);
    picture_ = picture_port(plan_.ports);
    for (std::size_t i = 0; i < declared_.size(); ++i) {
      if (!recipe_.feedback.contains(declared_[i].name)) plan_.read_outputs.push_back(i);
    }
    // Where an output's first axis is fixed, that axis is not the batch, so items cannot be told apart in it.
    const auto hides_batch = [&](std::size_t i) {
      return declared_[i].shape.empty() || declared_[i].shape[0] > 1;
    };
    if (plan_.batch == dynamic && std::ranges::any_of(plan_.read_outputs, hides_batch)) plan_.batch = 1;
    if (plan_.batch != 1) plan_.batch_trust = new_batch_trust(facts_.metadata.embedded);
    if (plan_.read_outputs.empty())
      fail_usage("every output is fed back, so there is no result; check feedback");
  }

  /// Raw or inner tensors are wanted of a picture that was prepared as usual.
  void borrow_usual_picture() {
    PlanRequest usual = request_;
    usual.stated.task.reset();
    usual.stated.outputs.clear();
    usual.stated.classes.clear();
    usual.task = {};
    usual.is_for_recipe = true;
    try {
      const Plan whole = make_plan(usual);
      const Recipe& its = whole.recipe;
      if (!whole.decode) return;
      plan_.input_size = whole.input_size;
      plan_.keeps_height = whole.keeps_height;
      fill_from(recipe_, {its.size, its.resize, its.align, its.pad, its.crop, its.antialias, its.color,
                          its.mean, its.std});
      fill_from(recipe_, {.labels = its.labels, .interpolation = its.interpolation});
    } catch (const Error& error) {
      log::debug("the model's own outputs do not tell how it takes pictures: {}", error.what());
    }
  }

  void settle_picture() {
    if (recipe_.task == TaskKind::raw || !recipe_.outputs.empty()) borrow_usual_picture();
    const TensorInfo& info = picture_->info;
    recipe_.layout = info.layout;
    if (!is_float(info.type) && !info.quantization) {  // The model normalises the pixels itself.
      const float offset = info.type == DataType::int8 ? 128 : 0;
      fill_from(recipe_, {.mean = {{offset, offset, offset}}, .std = {{1, 1, 1}}});
    }
    const Size own = size_of_picture(info);
    const std::size_t axes =
        plan_.read_outputs.size() == 1 ? declared_[plan_.read_outputs[0]].shape.size() : 0;
    const Size open = facts_.metadata.recipe.size.value_or(families::usual_size(facts_.traits, axes));
    facts_.size = recipe_.size.value_or(
        Size{own.width > 0 ? own.width : open.width, own.height > 0 ? own.height : open.height});
    facts_.picture = info;
    facts_.has_open_size = (own.width < 0 || own.height < 0) && !recipe_.size && !facts_.metadata.recipe.size;
    if (!facts_.has_open_size) recipe_.size = facts_.size;
  }

  /// Takes the shapes of the outputs from their declarations if those can be trusted, else from a probe.
  void settle_outputs() {
    bool known = picture_ == nullptr || size_of_picture(picture_->info) == facts_.size;
    for (const std::size_t i : plan_.read_outputs) {
      Tensor output{declared_[i]};
      if (output.shape.size() >= 2 && output.shape[0] == plan_.batch) output.shape[0] = 1;
      set_dense_strides(output);
      known &= is_static(output.shape);
      facts_.outputs.push_back(std::move(output));
    }
    // A model without a picture is decoded by a family only where the user says which task it has.
    const bool needed = recipe_.task != TaskKind::raw &&
                        (picture_ != nullptr || recipe_.task.value_or(TaskKind::custom) != TaskKind::custom);
    if (!known && needed) facts_.outputs = probe();
  }

  const std::vector<Tensor>& probe() {
    try {
      // An engine file whose recipe has no size holds only the variant that leaves it open.
      if (probed_.empty() && facts_.has_open_size && artifact_.engine)
        probed_ = prober_.run_open(facts_.size);
      if (probed_.empty()) probed_ = prober_.run_fixed(facts_.size);
    } catch (const runtime::RuntimeFailure& failure) {
      if (picture_ != nullptr) check_size_runs(prober_, facts_, failure.what());
      const auto accepted = facts_.has_open_size ? prober_.accepted_size(facts_.size) : std::nullopt;
      if (!accepted) throw;
      if (accepted != facts_.size) failed_size_ = std::exchange(facts_.size, *accepted);
      probed_ = prober_.run_open(facts_.size);
    }
    return probed_;
  }

  void choose_decoder() {
    families::Recognition found = families::recognise(facts_, recipe_, request_.is_for_recipe);
    plan_.decode = std::move(found.decode);
    plan_.make_decoder = std::move(found.make);
    if (plan_.decode) {
      plan_.input_size = std::move(found.input_size);
      plan_.keeps_height = found.keeps_height;
    }
    if (!found.refusal.empty() && recipe_.outputs.empty() && picture_ != nullptr && !plan_.task.prepares)
      plan_.unread = fmt::format("{}: {}", artifact_.name, found.refusal);
    if (!plan_.decode) recipe_.task = TaskKind::raw;
  }

  /// Where nobody has chosen one.
  void settle_open_size() {
    const Size own = size_of_picture(picture_->info);
    if (request_.stated.task == TaskKind::raw && own.width < 0 && own.height < 0) {
      // Each picture keeps its size, as nearly as the graph allows.
      const std::optional<int> multiple = prober_.side_multiple();
      if (multiple > 1) {
        log::info("{} takes sides that are multiples of {}, so pictures are stretched to the nearest",
                  artifact_.name, *multiple);
        plan_.input_size = [step = *multiple](Size picture) {
          const auto nearest = [&](int side) { return std::max((side + step / 2) / step, 1) * step; };
          return Size{nearest(picture.width), nearest(picture.height)};
        };
      }
      if (multiple) return;
      recipe_.size = prober_.accepted_size(facts_.size);
      if (recipe_.size)
        log::info("{} does not run at every size, so it gets {}x{}; --size changes that", artifact_.name,
                  recipe_.size->width, recipe_.size->height);
      return;
    }
    recipe_.size = facts_.size;
    if (failed_size_ && plan_.unread.empty()) {
      log::info("{} does not run at {}x{}, so it gets {}x{}; --size changes that", artifact_.name,
                failed_size_->width, failed_size_->height, facts_.size.width, facts_.size.height);
    }
  }

  /// A graph that scales its own input must not get it scaled already. Returns the level of white, if so.
  std::optional<float> follow_own_scaling() {
    const graph::Operation* input = picture_ != nullptr ? facts_.operation_of(picture_->info) : nullptr;
    const auto white =
        input == nullptr || recipe_.mean || recipe_.std ? std::nullopt : graph::white_level_of(*input);
    if (!white) return std::nullopt;
    const float deviation = 255 / *white;
    fill_from(recipe_, {.mean = {{0, 0, 0}}, .std = {{deviation, deviation, deviation}}});
    return white;
  }

  void complete_picture() {
    if (!recipe_.std && plan_.unread.empty() && !plan_.task.prepares) {
      log::info(
          "{} does not tell how it takes pictures, so it gets RGB from 0 to 1; --color, --mean and --std "
          "change that",
          artifact_.name);
    }
    const bool is_pillows = recipe_.resize == Resize::crop || recipe_.interpolation == Interpolation::bicubic;
    fill_from(recipe_, {.resize = Resize::stretch, .antialias = is_pillows, .color = ColorOrder::rgb});
    fill_from(recipe_, families::unit_range());
    plan_.rounds_as_opencv =
        request_.network.options().as_exported && facts_.traits.ops.contains("QuantizeLinear");
    if (recipe_.resize == Resize::letterbox) fill_from(recipe_, {.align = Alignment::center, .pad = 114});
    if (recipe_.resize == Resize::crop) fill_from(recipe_, {.crop = 1});
  }

  const PlanRequest& request_;
  const runtime::Artifact& artifact_;
  Plan plan_;
  Recipe& recipe_ = plan_.recipe;
  families::ModelFacts facts_;
  std::vector<TensorInfo> declared_;
  std::vector<Tensor> probed_;
  Prober prober_{request_, plan_};
  std::optional<Size> failed_size_;  // The usual one, if the graph does not accept it.
  const Port* picture_ = nullptr;
};

}  // namespace

runtime::VariantKey Plan::variant(bool for_pictures, bool batched, runtime::Concurrency concurrency) const {
  if (for_pictures && recipe.size) return variant_at(*recipe.size, batched, concurrency);
  return {recipe.shape, recipe.outputs, concurrency, {}, data_inputs_of(recipe)};
}

runtime::VariantKey Plan::variant_at(Size size, bool batched, runtime::Concurrency concurrency) const {
  runtime::VariantKey key = variant(false, batched, concurrency);
  const Port* picture = picture_port(ports);
  if (picture == nullptr) return key;
  const Shape shape = picture_shape(picture->info, batch == dynamic && !batched ? 1 : batch, size);
  if (shape != picture->info.shape) key.shapes[picture->info.name] = shape;
  return key;
}

families::Metadata metadata_of(const runtime::Artifact& artifact) {
  // An engine file holds all that lay beside its model.
  return families::read_metadata(artifact.name, artifact.metadata(),
                                 artifact.engine ? fs::path() : artifact.path);
}

Plan make_plan(const PlanRequest& request) {
  try {
    if (std::optional<Plan> resized = at_another_size(request)) return std::move(*resized);
    return Planner(request).make();
  } catch (const runtime::RuntimeFailure&) {
    throw;  // It must keep its type, to lead on to the next runtime.
  } catch (const Error&) {
    about(request.target.artifact->name, [] { throw; });
    throw;
  }
}

}  // namespace inferry::predict
