// Tries each rewrite against the model as exported. Structure suggests that it is safe, and cannot prove it.
#include <algorithm>
#include <numeric>
#include <random>

#include "core/data/frame.h"
#include "core/digest.h"
#include "core/error.h"
#include "core/log.h"
#include "families/recognition/competition.h"
#include "inferry/matching.h"
#include "kernels/preprocess.h"
#include "predict/fast_yolo/box_patches.h"
#include "predict/fast_yolo/specialise.h"
#include "runtime/cache.h"

namespace inferry::predict {
namespace {

using Detections = std::vector<Detection>;
using Tensors = std::vector<Tensor>;

/// A letterbox's padding on each side in the check of resizing: whole cells at any stride.
constexpr int margin = 64;

/// Whether the best of each list have a match in the other. `wanted` may stop short of `found`'s weakest.
bool detections_match(const Detections& wanted, Detections found, Size size, bool quantized) {
  constexpr std::size_t compared = 24;
  const float slack = quantized ? 0.02F : 1e-4F;
  const float reach = (quantized ? 0.012F : 0.002F) * static_cast<float>(size.width);
  const auto is_match = [&](const Detection& a, const Detection& b) {
    const float distance = std::max({std::abs(a.box.x1 - b.box.x1), std::abs(a.box.y1 - b.box.y1),
                                     std::abs(a.box.x2 - b.box.x2), std::abs(a.box.y2 - b.box.y2)});
    return distance <= reach && std::abs(a.score - b.score) <= (quantized ? 0.2F : 0.03F) * a.score + slack &&
           (a.class_id == b.class_id || a.score <= slack);
  };
  const auto best_are_in = [&](const Detections& these, const Detections& those) {
    // A head that ends in a top-k lists one cell under several classes, so matches may be shared.
    const auto best = std::span(these).first(std::min(compared, these.size()));
    return std::ranges::count(match_detections(best, those, Matching::many_to_one, is_match), nullptr) == 0;
  };
  if (wanted.size() < compared || !best_are_in(wanted, found)) return false;
  std::erase_if(found, [&](const Detection& one) { return one.score <= wanted.back().score + slack; });
  return best_are_in(found, wanted);
}

/// Rectangles of many sizes and colours, one over the other, so that no two cells see the same.
Frame probe_picture(Size size) {
  Frame frame = allocate_frame(PixelFormat::rgb, size);
  std::minstd_rand random(1);
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  for (int i = 0; i < 200; ++i) {
    const int width = i == 0 ? size.width : 1 + below(size.width / (1 + i / 16) + 1) % size.width;
    const int height = i == 0 ? size.height : 1 + below(size.height / (1 + i / 16) + 1) % size.height;
    const int left = below(size.width - width + 1);
    const int top = below(size.height - height + 1);
    const std::array colour{below(256), below(256), below(256)};
    for (int y = top; y < top + height; ++y) {
      for (int x = 3 * left; x < 3 * (left + width); ++x)
        pixels_of(frame)[y * frame.planes[0].stride + x] = colour[x % 3];
    }
  }
  return frame;
}

/// Of a map with the middle of a larger one, in how each channel varies from cell to cell.
double correlation(const Tensor& small, const Tensor& large) {
  const kernels::Matrix a = kernels::Matrix::of(small, 1, 2, 3);
  const kernels::Matrix b = kernels::Matrix::of(large, 1, 2, 3);
  const std::int64_t corner =
      (large.shape[2] - small.shape[2]) / 2 * large.shape[3] + (large.shape[3] - small.shape[3]) / 2;
  double both = 0;
  double a_alone = 0;
  double b_alone = 0;
  for (std::int64_t channel = 0; channel < a.channels; ++channel) {
    std::array<double, 5> sums{};
    for (std::int64_t cell = 0; cell < a.cells; ++cell) {
      const double x = a.at(cell, channel);
      const double y = b.at(corner + cell / small.shape[3] * large.shape[3] + cell % small.shape[3], channel);
      sums = {sums[0] + x, sums[1] + y, sums[2] + x * y, sums[3] + x * x, sums[4] + y * y};
    }
    const auto cells = static_cast<double>(a.cells);
    both += sums[2] - sums[0] * sums[1] / cells;
    a_alone += sums[3] - sums[0] * sums[0] / cells;
    b_alone += sums[4] - sums[1] * sums[1] / cells;
  }
  return both / std::sqrt(a_alone * b_alone);
}

/// The tensor that the graph's last nodes quantize into its output.
std::string before_quantization(const graph::Graph& graph) {
  const std::vector<Layer> layers = graph.layers();
  std::string tensor = graph.outputs().at(0).name;
  for (auto layer = layers.rbegin(); layer != layers.rend(); ++layer) {
    if (layer->op.ends_with("uantizeLinear") && layer->outputs == std::vector{tensor})
      tensor = layer->inputs.at(0);
  }
  return tensor;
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
        recipe_(plan.recipe) {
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
    record_.maps = graph::head_maps(*request_.target.artifact->graph);
    if (record_.maps.size() < 2 || record_.maps.size() > 15)
      return {"no convolutions end in a head that inferry knows"};
    const Frame picture = probe_picture(size_);
    const Tensors original = execute_original(picture);
    maps_ = execute(cut(size_), picture, size_);
    if (!find_form(original)) return {"cutting off its tail changed the results"};
    record_.resizes = passes("resizing", [&] {
      return resizes({size_.width, size_.height - 2 * margin}) &&
             resizes({size_.width - 2 * margin, size_.height});
    });
    if (!passes("computing boxes on patches", [&] { return find_branches() && branches_agree(picture); }))
      record_.branches.clear();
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
    if (plan_.score_step > 0) key.outputs = {before_quantization(*request_.target.artifact->graph)};
    Tensors outputs = execute(key, picture, size_);
    outputs[0].name = facts_.outputs[0].name;
    return outputs;
  }

  Detections decode(const families::Decoder& decoder, const Tensors& outputs) const {
    Result result;
    decoder(outputs, ImageTransform::from_recipe(recipe_, size_, size_), result);
    return result.detections;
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
    const auto origins = facts_.origins(original[0]);
    families::YoloForm form = record_.form;
    form.box_channels = 4;
    const auto decoded = families::arrange(form, original, size_);
    if (origins.empty() || !origins.back().ends_with("Sigmoid") || !decoded) return false;
    const float slack = quantized_ ? 0.02F : original[0].type == DataType::float32 ? 2e-6F : 1e-4F;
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

  Detections decode_original(const Tensors& original) const {
    const log::Mute mute(true);  // The plan has said it all.
    Recipe everything = recipe_;
    everything.conf = -1;  // A quantized tail rounds the probe's scores to 0, and its boxes still count.
    return decode(families::recognise(facts_, everything).decode, original);
  }

  bool find_form(const Tensors& original) {
    const Detections wanted = decode_original(original);
    const Head head = recipe_.head == Head::end2end ? Head::yolov8 : recipe_.head.value();
    for (const int box_channels : {64, 4}) {
      record_.form = {head, box_channels, head == Head::yolov5 ? 3 : 1, 0, true};
      const auto arranged = families::arrange(record_.form, maps_, size_);
      if (!arranged || arranged->flat || (box_channels == 64 && head != Head::yolov8)) continue;
      record_.classes = arranged->classes();
      if (recipe_.head != Head::end2end && !scores_agree(original, *arranged)) continue;
      if (head == Head::yolov5) record_.anchors = anchors_in(original, *arranged);
      if (detections_match(wanted, decode(applied().decoder(), maps_), size_, quantized_)) return true;
    }
    return false;
  }

  /// The same picture with less padding. Deep layers see all of the padding, so the maps can only be alike;
  /// a shape that was changed wrongly fails to compile, or scrambles them.
  bool resizes(Size size) const {
    if (std::min(size.width, size.height) < 2 * margin) return false;
    const Frame picture = probe_picture(size);
    const auto padded = execute(cut(size_), picture, size_);
    const auto tight = execute(cut(size), picture, size);
    if (!families::arrange(record_.form, tight, size)) return false;
    const double sum =
        std::transform_reduce(tight.begin(), tight.end(), padded.begin(), 0.0, std::plus{}, correlation);
    return sum > 0.7 * static_cast<double>(tight.size());
  }

  bool find_branches() {
    for (std::size_t boxes = 0; record_.form.head == Head::yolov8 && boxes < maps_.size(); ++boxes) {
      const auto same_grid = [&](const Tensor& other) {
        return other.shape[2] == maps_[boxes].shape[2] && other.shape[3] == maps_[boxes].shape[3];
      };
      const auto scores =
          std::find_if(maps_.begin() + static_cast<std::ptrdiff_t>(boxes) + 1, maps_.end(), same_grid);
      if (scores == maps_.end() || maps_[boxes].shape[1] != record_.form.box_channels) continue;
      const auto branch =
          graph::branch_of(*request_.target.artifact->graph, record_.maps[boxes], record_.maps);
      if (branch)
        record_.branches.push_back(
            {boxes, static_cast<std::size_t>(scores - maps_.begin()), {branch->features}, branch->pads});
    }
    return !record_.branches.empty();
  }

  /// On patches at the corners, where the padding counts, and on the whole grid.
  bool branches_agree(const Frame& picture) {
    const Tensors outputs = execute(cut(size_), picture, size_);
    for (BoxBranch& branch : record_.branches) {
      const Tensor& features = outputs[branch.boxes];
      if (features.type != DataType::float32) return false;
      branch.features.shape = {dynamic, features.shape[1], dynamic, dynamic};
      BoxPatches patches(branch, compile(applied().branch_variant(branch, request_.concurrency)));
      const kernels::Matrix wanted = kernels::Matrix::of(maps_[branch.boxes], 1, 2, 3);
      const std::int64_t columns = features.shape[3];
      std::vector<std::int64_t> all(wanted.cells);
      std::iota(all.begin(), all.end(), 0);
      for (const auto& cells :
           {std::vector{std::int64_t{0}, columns - 1, columns + 1, wanted.cells / 2 + 3, wanted.cells - 1},
            all}) {
        const kernels::Matrix found =
            kernels::Matrix::of(patches.compute(features, cells, wanted.channels), 1, 2, 3);
        double error = 0;
        for (const std::int64_t cell : cells) {
          for (std::int64_t channel = 0; channel < wanted.channels; ++channel)
            error += std::abs(found.at(cell, channel) - wanted.at(cell, channel));
        }
        if (!(error <= (quantized_ ? 0.05 : 1e-3) * static_cast<double>(std::ssize(cells) * wanted.channels)))
          return false;
      }
    }
    return true;
  }

  const PlanRequest& request_;
  const Plan& plan_;
  const families::ModelFacts& facts_;
  const TensorInfo picture_;
  const Size size_;
  const bool quantized_;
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
                     .anchors = its.anchors};
  const std::string key = digest_of(fmt::format(
      "verdict {} {} {} {} {} {}", INFERRY_VERSION, plan.score_step, artifact.graph->digest(),
      request.target.name, static_cast<int>(request.network.options().precision), tried.to_toml()));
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
