#include "predict/fast_yolo/specialise.h"

#include "core/log.h"
#include "core/text.h"
#include "families/yolo/graph_clues.h"
#include "kernels/peaks.h"
#include "kernels/prototypes.h"
#include "predict/fast_yolo/patches.h"
#include "predict/fast_yolo/sifting.h"
#include "predict/runner.h"

namespace inferry::predict {
namespace {

Rect cell_of(const Tensor& map, std::int64_t cell) {
  return {static_cast<int>(cell % map.shape[3]), static_cast<int>(cell / map.shape[3]), 1, 1};
}

/// Pictures go through the model that is cut and resized; tensors still go through the whole one.
class FastYoloRunner : public Runner {
  using Place = families::YoloDecoder::Place;

 public:
  using Runner::Runner;

  void warm_up() override {}  // Its size depends on the pictures, and its check has shown that it compiles.
  Size input_size(Size picture) const override { return fast_.size_for(picture); }

  runtime::Execution& execution_for(const Item& item) override {
    if (!item.has_picture) return Runner::execution_for(item);
    const Size size = item.transform.tensor;
    std::optional<runtime::Execution>& execution = by_size_[{size.width, size.height}];
    if (!execution) {
      const std::int64_t batch = plan.batch == dynamic && context_.batch == 1 ? 1 : plan.batch;
      execution.emplace(
          context_.network.compile(target, fast_.main_variant(size, batch, context_.concurrency)));
    }
    return *execution;
  }

  std::vector<Tensor> outputs_of(const Item& item, std::span<const Tensor> all, Slot slot) override {
    if (!item.has_picture) return Runner::outputs_of(item, all, slot);
    std::vector<Tensor> maps;
    for (const std::size_t output : fast_.output_of_maps()) maps.push_back(slot.share_of(all[output]));
    const families::YoloDecoder& decoder = plan_for(item).specialisation->decoder();
    for (const MapBranch& branch : record_.branches) {
      if (record_.kind_of(branch) == MapKind::head) compute_boxes(branch, decoder.threshold(true), maps);
    }
    const TaskKind task = plan.recipe.task.value();
    const bool wants_masks = has_field(task, ResultField::masks);
    const std::vector<Place> objects =
        wants_masks || has_field(task, ResultField::keypoints)
            ? decoder.locate(std::span(maps).first(record_.head_count()), item.transform)
            : std::vector<Place>{};
    for (const MapBranch& branch : record_.branches) {
      if (record_.kind_of(branch) == MapKind::parts) compute_parts(branch, objects, maps);
      if (record_.kind_of(branch) == MapKind::prototypes && wants_masks)
        compute_prototypes(branch, objects, item.transform, maps);
    }
    if (record_.has_prototypes && !wants_masks) maps.pop_back();
    return maps;
  }

  void decode(const Item& item, std::span<const Tensor> outputs, Result& result) override {
    if (!item.has_picture) return Runner::decode(item, outputs, result);
    plan_for(item).specialisation->decoder()(outputs, item.transform, result);
  }

 private:
  Patches& patches_for(const MapBranch& branch) {
    std::optional<Patches>& patches = patches_[&branch];
    if (!patches)
      patches.emplace(branch,
                      context_.network.compile(target, fast_.branch_variant(branch, context_.concurrency)));
    return *patches;
  }

  /// Each of these puts a branch's map in the place of its features.
  void compute_boxes(const MapBranch& branch, float threshold, std::vector<Tensor>& maps) {
    std::vector<Rect> cells;
    const Tensor& scores = maps[branch.scores];
    for (const kernels::Peak& peak : kernels::find_peaks(kernels::Matrix::of(scores, 1, 2, 3), threshold))
      cells.push_back(cell_of(scores, peak.cell));
    maps[branch.map] = patches_for(branch).compute(maps[branch.map], cells, record_.form.box_channels);
  }

  void compute_parts(const MapBranch& branch, std::span<const Place> objects, std::vector<Tensor>& maps) {
    std::vector<Rect> cells;
    for (const Place& object : objects) {
      if (record_.head_count() + object.level == branch.map)
        cells.push_back(cell_of(maps[branch.map], object.cell));
    }
    maps[branch.map] = patches_for(branch).compute(maps[branch.map], cells, record_.form.parts);
  }

  void compute_prototypes(const MapBranch& branch, std::span<const Place> objects,
                          const ImageTransform& transform, std::vector<Tensor>& maps) {
    Patches& patches = patches_for(branch);
    const Size grid = patches.grid_for(maps[branch.map]);
    std::vector<Rect> areas;
    areas.reserve(objects.size());
    for (const Place& object : objects) areas.push_back(kernels::cells_under(object.box, transform, grid));
    maps[branch.map] = patches.compute(maps[branch.map], areas, record_.form.parts);
  }

  const Specialisation& fast_ = plan.specialisation.value();
  const EquivalenceRecord& record_ = fast_.record();
  std::map<std::pair<int, int>, std::optional<runtime::Execution>> by_size_;
  std::map<const MapBranch*, std::optional<Patches>> patches_;
};

/// One table, and for a head that has mask weights in maps of their own, maybe prototypes.
bool has_known_outputs(const families::ModelFacts& facts, const Recipe& recipe) {
  const bool may_have_parts = recipe.head == Head::yolov8 || recipe.head == Head::end2end;
  if (facts.outputs.size() == 1) return !recipe.keypoints || may_have_parts;
  return facts.outputs.size() == 2 && may_have_parts && families::parts_of(facts, recipe, {}).prototypes &&
         std::ranges::any_of(facts.outputs, [](const Tensor& output) { return output.shape.size() == 3; });
}

}  // namespace

void specialise(const PlanRequest& request, const families::ModelFacts& facts, Plan& plan) {
  const runtime::Artifact& artifact = *request.target.artifact;
  const Recipe& recipe = plan.recipe;
  constexpr std::array yolos{Head::yolov5, Head::yolov8, Head::yolox, Head::end2end};
  if (!plan.decode || std::count(yolos.begin(), yolos.end(), recipe.head) == 0) return;
  if (request.network.options().as_exported) {
    plan.unspecialised = "--as-exported was given";
  } else if (!request.target.capabilities.has_cheap_variants && !request.must_resize &&
             plan.score_step == 0) {
    plan.unspecialised = request.target.name + " would not gain from it";
  } else if (!artifact.graph || !recipe.outputs.empty() || !recipe.shape.empty() || recipe.activation ||
             plan.ports.size() > 1 || !has_known_outputs(facts, recipe)) {
    plan.unspecialised =
        "that takes an ONNX detector with one input and one table for its output, and no --outputs, "
        "--shape or --activation";
  } else if (recipe.task == TaskKind::obb || families::yolo::turns_boxes(facts)) {
    plan.unspecialised = "its boxes are oriented";
  } else if (EquivalenceRecord record = check_equivalence(request, plan, facts); !record.refusal.empty()) {
    plan.unspecialised = record.refusal;
  } else {
    plan.specialisation.emplace(std::move(record), recipe, picture_port(plan.ports)->info);
    plan.make_runner = new_runner<FastYoloRunner>;
  }
  if (request.target.capabilities.sifts_outputs) sift_on_device(plan);
  log::debug("{}: {}", artifact.name,
             plan.specialisation ? join(plan.specialisation->steps(), "; ")
                                 : "it runs as exported: " + plan.unspecialised);
}

std::optional<Plan> at_another_size(const PlanRequest& request) {
  const runtime::Artifact& artifact = *request.target.artifact;
  const std::optional<Size> wanted = request.stated.size;
  if (!wanted || !artifact.graph || wanted->width % 32 != 0 || wanted->height % 32 != 0 ||
      request.is_for_recipe || request.network.options().as_exported || !request.stated.outputs.empty() ||
      request.stated.task == TaskKind::raw) {
    return std::nullopt;
  }
  const std::vector<Port> ports =
      ports_of(artifact.graph->inputs(), artifact.graph->outputs(), {.layout = request.stated.layout});
  const Size own = picture_port(ports) != nullptr ? size_of_picture(picture_port(ports)->info) : Size{};
  if (own.width <= 0 || own.height <= 0 || own == wanted) return std::nullopt;

  PlanRequest usual = request;
  usual.stated.size.reset();
  usual.must_resize = true;
  Plan plan = make_plan(usual);
  if (!plan.specialisation || !plan.specialisation->record().resizes) return std::nullopt;
  plan.recipe.size = wanted;
  plan.specialisation =
      Specialisation(plan.specialisation->record(), plan.recipe, picture_port(plan.ports)->info);
  return plan;
}

bool tell_of_padding(const runtime::Artifact& artifact, const Plan& plan) {
  if (!plan.specialisation || plan.specialisation->sizes().size() == 1) return false;
  log::info(
      "{} runs wide and tall pictures with less padding, as in PyTorch, which is faster and changes single "
      "boxes; {}--as-exported turns that off",
      artifact.name, artifact.engine ? "building it with " : "");
  return log::enabled(LogLevel::info);
}

}  // namespace inferry::predict
