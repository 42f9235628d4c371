// Tries each rewrite against the model as exported. Structure suggests that it is safe, and cannot prove it.
#include <algorithm>
#include <numeric>
#include <set>

#include "core/data/frame.h"
#include "core/digest.h"
#include "core/error.h"
#include "core/log.h"
#include "families/recognition/competition.h"
#include "families/yolo/outputs.h"
#include "kernels/preprocess.h"
#include "predict/fast_yolo/agreement.h"
#include "predict/fast_yolo/patches.h"
#include "predict/fast_yolo/probes.h"
#include "predict/fast_yolo/specialise.h"
#include "runtime/cache.h"

namespace inferry::predict {
namespace {

using Tensors = std::vector<Tensor>;

/// A letterbox's padding on each side in the check of resizing: whole cells at any stride.
constexpr int margin = 64;

/// The tensor that the graph's last nodes quantize into that output.
std::string before_quantization(const graph::Graph& graph, std::string tensor) {
  const std::vector<Layer> layers = graph.layers();
  for (auto layer = layers.rbegin(); layer != layers.rend(); ++layer) {
    if (layer->op.ends_with("uantizeLinear") && layer->outputs == std::vector{tensor})
      tensor = layer->inputs.at(0);
  }
  return tensor;
}

/// In strides. A model whose weights were once stored in 8 bits has the distances 0 to 15 rounded too, by up
/// to half a step. Any greater difference is no rounding, and gives 0.
float rounding_of_bins(const graph::Graph& graph) {
  std::set<std::string> shares;
  for (const Layer& layer : graph.layers()) {
    if (layer.op == "Softmax") shares.insert(layer.outputs.begin(), layer.outputs.end());
    if (layer.op != "Conv" || layer.inputs.size() < 2 || !shares.contains(layer.inputs[0])) continue;
    const std::optional<Tensor> bins = graph.weight(layer.inputs[1]);
    if (!bins || bins->shape != Shape{1, 16, 1, 1}) continue;
    float most = 0;
    float distance = 0;
    for (const float weight : bins->to_floats()) most = std::max(most, std::abs(weight - distance++));
    return most <= 15.0F / 127 / 2 ? most : 0;
  }
  return 0;
}

class EquivalenceCheck {
 public:
  EquivalenceCheck(const PlanRequest& request, const Plan& plan, const families::ModelFacts& facts)
      : request_(request),
        plan_(plan),
        facts_(facts),
        picture_(picture_port(plan.ports)->info),
        size_(facts.size),
        quantized_(facts.traits.ops.contains("QuantizeLinear")),
        parts_(plan.recipe.keypoints || facts.outputs.size() > 1 ? families::parts_of(facts, plan.recipe, {})
                                                                 : families::ObjectParts{}),
        table_(parts_.prototypes == std::size_t{0} ? 1 : 0),
        recipe_(plan.recipe) {
    recipe_.task = TaskKind::detect;
    // Every cell is reported, so that each of the original's best can be looked for.
    recipe_.conf = 0;
    recipe_.iou = 1;
    recipe_.agnostic.reset();
    recipe_.classes.clear();
    recipe_.labels.clear();
    recipe_.max_detections = 100'000;
    recipe_.resize = Resize::letterbox;
    recipe_.align = Alignment::center;
    recipe_.pad = 114;
  }

  EquivalenceRecord run() {
    record_.maps = graph::head_maps(*request_.target.artifact->graph, static_cast<int>(table_));
    if (record_.maps.size() < 2 || record_.maps.size() > 15)
      return {"no convolutions end in a head that inferry knows"};
    if (parts_.prototypes) record_.maps.push_back(facts_.outputs[*parts_.prototypes].name);
    record_.has_prototypes = parts_.prototypes.has_value();
    const Frame picture = probe_picture(size_);
    const Tensors original = execute_original(picture);
    maps_ = execute(cut(size_), picture, size_);
    if (!put_parts_last() || !find_form(original) || !parts_agree(original))
      return {"cutting off its tail changed the results"};
    record_.resizes = passes("resizing", [&] {
      return resizes({size_.width, size_.height - 2 * margin}) &&
             resizes({size_.width - 2 * margin, size_.height});
    });
    find_branches();
    keep_agreeing_branches(picture);
    return record_;
  }

 private:
  template <class Test>
  static bool passes(const char* step, Test&& test) {
    try {
      if (std::forward<Test>(test)()) return true;
      log::debug("{} does not suit the model", step);
    } catch (const Error& error) {
      log::debug("{} does not suit the model: {}", step, error.what());
    }
    return false;
  }

  Specialisation applied() const { return {record_, recipe_, picture_}; }
  std::int64_t batch() const { return std::max<std::int64_t>(plan_.batch, 1); }
  runtime::VariantKey cut(Size size) const {
    return applied().main_variant(size, batch(), request_.concurrency);
  }

  /// Apart from the network's variants, since most of what is tried is never needed again.
  std::shared_ptr<runtime::Executable> compile(const runtime::VariantKey& key) const {
    return request_.network.compiler().compile_once(request_.target, key);
  }

  Tensors execute(const runtime::VariantKey& key, const Frame& picture, Size size) const {
    runtime::Execution execution(compile(key));
    Tensor input = batch_item(execution.resize_input(0, picture_shape(picture_, batch(), size)), 0);
    input.layout = picture_.layout;
    kernels::Preprocessor().run(picture, ImageTransform::from_recipe(recipe_, picture.size, size), input);
    execution.execute();
    Tensors outputs;
    for (const Tensor& output : execution.outputs()) outputs.push_back(batch_item(output, 0).clone());
    return outputs;
  }

  /// Scores that the output's quantization crushes are taken from just before it, so that the cut mends them.
  Tensors execute_original(const Frame& picture) const {
    runtime::VariantKey key = plan_.variant(true, false, request_.concurrency);
    if (plan_.score_step > 0) {
      for (const Tensor& output : facts_.outputs) key.outputs.push_back(output.name);
      key.outputs[table_] = before_quantization(*request_.target.artifact->graph, key.outputs[table_]);
    }
    Tensors outputs = execute(key, picture, size_);
    outputs[table_].name = facts_.outputs[table_].name;
    return outputs;
  }

  Detections decode(const families::Decoder& decoder, std::span<const Tensor> outputs) const {
    Result result;
    decoder(outputs, ImageTransform::from_recipe(recipe_, size_, size_), result);
    return result.detections;
  }

  /// Without the prototypes.
  std::span<const Tensor> grids_in(const Tensors& maps) const {
    return std::span(maps).first(maps.size() - (record_.has_prototypes ? 1 : 0));
  }

  /// On each grid, the last of three maps holds the parts. They go behind the others, the finest first.
  bool put_parts_last() {
    if (parts_.channels == 0) return true;
    std::vector<std::size_t> order;
    std::map<std::int64_t, std::size_t, std::greater<>> parts;
    std::map<std::int64_t, int> maps_on_grid;
    for (std::size_t i = 0; i < grids_in(maps_).size(); ++i) {
      const Shape& shape = maps_[i].shape;
      if (shape.size() != 4) return false;
      if (++maps_on_grid[shape[2]] == 3) {
        parts[shape[2]] = i;
      } else {
        order.push_back(i);
      }
    }
    for (const auto& entry : parts) order.push_back(entry.second);
    if (record_.has_prototypes) order.push_back(maps_.size() - 1);
    const std::vector<std::string> names = record_.maps;
    for (std::size_t i = 0; i < order.size(); ++i) record_.maps[i] = names[order[i]];
    maps_ = families::picked(maps_, order);
    record_.form.apart = static_cast<int>(parts.size());
    return parts.size() == maps_on_grid.size();
  }

  /// An anchor is what the tail multiplies a cell's width and height by.
  std::vector<float> anchors_in(const Tensors& original, const families::YoloLevels& raw) const {
    const auto decoded = families::arrange(record_.form, original, size_);
    std::vector<float> anchors;
    for (std::size_t i = 0;
         decoded && decoded->levels.size() == raw.levels.size() && i < 2 * raw.levels.size(); ++i) {
      double sides = 0;
      double factors = 0;
      const auto channel = static_cast<std::int64_t>(2 + i % 2);
      for (std::int64_t cell = 0; cell < raw.levels[i / 2].boxes.cells; ++cell) {
        sides += decoded->levels[i / 2].boxes.at(cell, channel);
        factors += std::pow(2 * families::sigmoid(raw.levels[i / 2].boxes.at(cell, channel)), 2);
      }
      anchors.push_back(static_cast<float>(sides / factors));
    }
    return anchors;
  }

  /// Every class in every cell, since a tail may hide or boost classes that the probe's best cells lack.
  bool scores_agree(const Tensors& original, const families::YoloLevels& raw) const {
    const Tensor& table = original[table_];
    const auto origins = facts_.origins(table);
    families::YoloForm form = record_.form;
    form.box_channels = 4;
    form.apart = 0;
    const auto decoded = families::arrange(form, std::span(&table, 1), size_);
    const auto is_sigmoid = [](const std::string& op) { return op.ends_with("Sigmoid"); };
    if (origins.empty() || !decoded ||
        !(form.parts > 0 ? std::ranges::any_of(origins, is_sigmoid) : is_sigmoid(origins.back())))
      return false;
    const float slack = quantized_ ? 0.02F : table.type == DataType::float32 ? 2e-6F : 1e-4F;
    const auto agree = [&](const kernels::Matrix& scores, const kernels::Matrix& logits) {
      bool same = scores.cells == logits.cells && scores.channels == logits.channels;
      for (std::int64_t i = 0; same && i < scores.cells * scores.channels; ++i) {
        const float wanted = families::sigmoid(logits.at(i % scores.cells, i / scores.cells));
        same = std::abs(scores.at(i % scores.cells, i / scores.cells) - wanted) <=
               (quantized_ ? 0.3F : 0.05F) * wanted + slack;
      }
      return same;
    };
    return std::ranges::equal(decoded->levels, raw.levels,
                              [&](const families::Level& a, const families::Level& b) {
                                return agree(a.scores, b.scores) &&
                                       (b.objectness.channels == 0 || agree(a.objectness, b.objectness));
                              });
  }

  Detections decode_original(const Tensors& original, Recipe everything) const {
    const log::Mute mute(true);  // The plan has said it all.
    everything.conf = -1;  // A quantized tail rounds the probe's scores to 0, and its boxes still count.
    return decode(families::recognise(facts_, everything).decode, original);
  }

  bool find_form(const Tensors& original) {
    const Detections wanted = decode_original(original, recipe_);
    const Head head = recipe_.head == Head::end2end ? Head::yolov8 : recipe_.head.value();
    for (const int box_channels : {64, 4}) {
      record_.form = {head, box_channels,      head == Head::yolov5 ? 3 : 1, parts_.channels,
                      true, record_.form.apart};
      record_.form.has_raw_parts = parts_.channels > 0;
      const auto arranged = families::arrange(record_.form, grids_in(maps_), size_);
      if (!arranged || arranged->flat || (box_channels == 64 && head != Head::yolov8)) continue;
      record_.classes = arranged->classes();
      if (recipe_.head != Head::end2end && !scores_agree(original, *arranged)) continue;
      if (head == Head::yolov5) record_.anchors = anchors_in(original, *arranged);
      if (detections_match(wanted, decode(applied().decoder(), grids_in(maps_)), size_, rounding_))
        return true;
    }
    return false;
  }

  bool parts_agree(Tensors original) const {
    if (parts_.channels == 0) return true;
    Tensors maps = maps_;
    if (parts_.prototypes)
      original[*parts_.prototypes] = maps.back() = noisy_prototypes(parts_.channels, size_);
    Recipe recipe = recipe_;
    recipe.task = parts_.task();
    // Where a quantized tail has rounded all scores alike, the original's best may be any cells.
    const int cells = size_.width * size_.height / 48;
    recipe.max_detections = quantized_ ? cells : 100;
    const Detections wanted = decode_original(original, recipe);
    recipe.max_detections = quantized_ ? cells : 500;
    const Specialisation fast(record_, recipe, picture_);
    return parts_match(wanted, decode(fast.decoder(), maps), size_, rounding_);
  }

  /// The same picture with less padding. Deep layers see all of the padding, so the maps can only be alike;
  /// a shape that was changed wrongly fails to compile, or scrambles them.
  bool resizes(Size size) const {
    if (std::min(size.width, size.height) < 2 * margin) return false;
    const Frame picture = probe_picture(size);
    const auto padded = execute(cut(size_), picture, size_);
    const auto tight = execute(cut(size), picture, size);
    const std::span grids = grids_in(tight);
    if (!families::arrange(record_.form, grids, size)) return false;
    if (record_.has_prototypes && tight.back().element_count() * size_.width * size_.height !=
                                      padded.back().element_count() * size.width * size.height)
      return false;
    std::vector<double> likeness(grids.size());
    std::transform(grids.begin(), grids.end(), padded.begin(), likeness.begin(), correlation);
    log::debug("at {}x{}, its maps correlate by {:.2f}", size.width, size.height, fmt::join(likeness, ", "));
    // Quantization adds noise of its own to each.
    return std::reduce(likeness.begin(), likeness.end()) >
           (quantized_ ? 0.6 : 0.7) * static_cast<double>(likeness.size());
  }

  /// The scores on the grid of a map of boxes; empty for another map.
  std::optional<std::size_t> scores_beside(std::size_t boxes) const {
    const Shape& shape = maps_[boxes].shape;
    for (std::size_t i = boxes + 1; shape[1] == record_.form.box_channels && i < record_.head_count(); ++i) {
      if (maps_[i].shape[2] == shape[2] && maps_[i].shape[3] == shape[3]) return i;
    }
    return std::nullopt;
  }

  void find_branches() {
    for (std::size_t map = 0; record_.form.head == Head::yolov8 && map < maps_.size(); ++map) {
      const auto scores = map < record_.head_count() ? scores_beside(map) : std::optional<std::size_t>(0);
      const auto branch =
          scores ? graph::branch_of(*request_.target.artifact->graph, record_.maps[map], record_.maps)
                 : std::nullopt;
      if (!branch) continue;
      const MapBranch found{map, *scores, {branch->features}, branch->layers};
      if (record_.allows(found)) record_.branches.push_back(found);
    }
  }

  /// On patches at the corners, where the padding counts, and on the whole grid.
  bool branch_agrees(MapBranch& branch, const Tensor& features) const {
    const Tensor& map = maps_[branch.map];
    if (features.type != DataType::float32 || map.type != DataType::float32) return false;
    branch.features.shape = {dynamic, features.shape[1], dynamic, dynamic};
    Patches patches(branch, compile(applied().branch_variant(branch, request_.concurrency)));
    const auto [columns, rows] = patches.grid_for(features);
    if (map.shape[2] != rows || map.shape[3] != columns) return false;
    const std::vector<Rect> cells{{0, 0, 1, 1},
                                  {columns - 1, 0, 1, 1},
                                  {std::min(1, columns - 1), std::min(1, rows - 1), 1, 1},
                                  {columns / 3, rows / 2, 1, 1},
                                  {columns - 1, rows - 1, 1, 1}};
    for (const auto& areas : {cells, std::vector{Rect{0, 0, columns, rows}}}) {
      if (!(mean_error(patches.compute(features, areas, map.shape[1]), map, areas) <=
            (quantized_ ? 0.05 : 1e-3)))
        return false;
    }
    return true;
  }

  /// Branches of one kind stand or fall together.
  void keep_agreeing_branches(const Frame& picture) {
    Tensors maps;
    const bool has_features = !record_.branches.empty() && passes("cutting off its branches", [&] {
      maps = families::picked(execute(cut(size_), picture, size_), applied().output_of_maps());
      return true;
    });
    std::set<MapKind> failed;
    for (MapBranch& branch : record_.branches) {
      if (!has_features ||
          !passes("computing a branch on patches", [&] { return branch_agrees(branch, maps[branch.map]); }))
        failed.insert(record_.kind_of(branch));
    }
    std::erase_if(record_.branches,
                  [&](const MapBranch& branch) { return failed.contains(record_.kind_of(branch)); });
  }

  const PlanRequest& request_;
  const Plan& plan_;
  const families::ModelFacts& facts_;
  const TensorInfo picture_;
  const Size size_;
  const bool quantized_;
  const Rounding rounding_{quantized_,
                           quantized_ ? 0 : 32 * rounding_of_bins(*request_.target.artifact->graph)};
  const families::ObjectParts parts_;
  const std::size_t table_;  // Among the original's outputs.
  Recipe recipe_;
  EquivalenceRecord record_;
  Tensors maps_;
};

}  // namespace

EquivalenceRecord check_equivalence(const PlanRequest& request, const Plan& plan,
                                    const families::ModelFacts& facts) {
  const runtime::Artifact& artifact = *request.target.artifact;
  // An engine runs as it was built, or loading it would mean compiling.
  if (artifact.engine)
    return EquivalenceRecord::from_json(artifact.engine->specialisation)
        .value_or(EquivalenceRecord{"its engine was built so"});

  const Recipe& its = plan.recipe;
  const Recipe tried{.size = facts.size,
                     .color = its.color,
                     .mean = its.mean,
                     .std = its.std,
                     .head = its.head,
                     .anchors = its.anchors,
                     .keypoints = its.keypoints};
  const std::string key = digest_of(fmt::format("verdict {} {} {} {} {} {}", INFERRY_VERSION, plan.score_step,
                                                artifact.graph->digest(), request.target.name,
                                                static_cast<int>(request.target.precision), tried.to_toml()));
  if (auto cached = EquivalenceRecord::from_json(runtime::cache::load(key).value_or(""))) return *cached;
  log::info("checking, once, how {} can run faster; --as-exported skips that", artifact.name);
  EquivalenceRecord record;
  try {
    record = EquivalenceCheck(request, plan, facts).run();
  } catch (const Error& error) {
    // It may be the runtime's fault, so it is not kept.
    return {fmt::format("its check failed: {}", error.what())};
  }
  runtime::cache::store(key, record.to_json());
  return record;
}

}  // namespace inferry::predict
