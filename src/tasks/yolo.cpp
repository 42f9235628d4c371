// Tells the YOLO families apart. Their shapes overlap: [1,8400,85] is YOLOX with 80 classes, or YOLOv8
// with 81.
#include <algorithm>
#include <set>

#include "core/error.h"
#include "core/log.h"
#include "tasks/reading.h"
#include "tasks/recipe_keys.h"
#include "tasks/yolo_decoder.h"

namespace inferry::tasks {
namespace {

struct Guess {
  YoloForm form;
  YoloLevels arranged;

  int grids() const { return static_cast<int>(arranged.levels.size()) / form.anchors; }
};

/// The outputs that hold boxes and scores.
struct HeadOutputs {
  std::size_t first = 0;
  std::size_t count = 0;
  int trailing = 0;
};

/// A joined output may come with the raw grids that it was made from, or with mask prototypes.
HeadOutputs head_outputs(const Evidence& evidence) {
  const auto& outputs = evidence.outputs;
  const auto is_map = [](const Tensor& output) {
    return std::ranges::count_if(output.shape, [](std::int64_t axis) { return axis > 1; }) >= 3;
  };
  if (std::ranges::count_if(outputs, is_map) + 1 != std::ssize(outputs)) return {0, outputs.size()};
  const auto joined = static_cast<std::size_t>(std::ranges::find_if_not(outputs, is_map) - outputs.begin());
  if (outputs[joined].shape.size() != 3) return {0, outputs.size()};
  if (outputs.size() != 2) return {joined, 1};
  const Shape& prototypes = outputs[1 - joined].shape;
  const bool channels_first = prototypes.back() == evidence.size.width / 4;
  return {joined, 1, static_cast<int>(channels_first ? prototypes[1] : prototypes.back())};
}

std::vector<Guess> guesses_for(const Evidence& evidence, const Recipe& recipe, const HeadOutputs& used) {
  const auto outputs = std::span(evidence.outputs).subspan(used.first, used.count);
  std::vector<YoloForm> forms{
      {Head::yolov8, 4}, {Head::yolov8, 64}, {Head::yolox}, {Head::yolov5, 4, 3}, {Head::yolov5, 4, 1}};
  if (!recipe.anchors.empty()) forms.insert(forms.end(), {{Head::yolov5, 4, 2}, {Head::yolov5, 4, 4}});

  const std::optional<Head> head = recipe.head || recipe.anchors.empty() ? recipe.head : Head::yolov5;
  std::vector<Guess> guesses;
  for (const bool named : {false, true}) {
    for (YoloForm form : forms) {
      if (head ? head != form.head : named) continue;
      form.named = named;
      form.trailing = used.trailing;
      auto arranged = arrange(form, outputs, evidence.size);
      const std::size_t exported = evidence.metadata.recipe.labels.size();
      if (arranged && evidence.metadata.exported_task == "pose" && arranged->classes() > exported) {
        form.trailing = static_cast<int>(arranged->classes() - exported);
        arranged = arrange(form, outputs, evidence.size);
      }
      if (!arranged) continue;
      // A single anchor is YOLOv6's joined output, whose objectness is a constant.
      const bool anchors_fit = recipe.anchors.empty() ? form.anchors != 1 || arranged->flat
                                                      : recipe.anchors.size() == 2 * arranged->levels.size();
      if (form.head != Head::yolov5 || anchors_fit) guesses.push_back({form, *arranged});
    }
    if (!guesses.empty()) break;
  }
  return guesses;
}

/// Whether the operators that made the first output are those that this family's exporter uses.
bool graph_agrees(const Evidence& evidence, const Tensor& output, const Guess& guess) {
  const auto origins = evidence.origins(output);
  if (origins.empty() || origins.front() == "Constant") return false;
  const bool is_raw = origins.front() == "Conv" || !guess.arranged.flat;
  const auto branches = std::ssize(origins) / (guess.arranged.flat ? guess.grids() : 1);
  const bool has_constant = std::ranges::count(origins, "Constant") > 0;
  const bool has_exp = evidence.traits.ops.contains("Exp");
  switch (guess.form.head) {
    case Head::yolox: return is_raw ? branches == 3 : has_exp;
    case Head::yolov5: return is_raw ? branches == 1 : has_constant;
    default: return is_raw ? branches == 2 : guess.form.box_channels == 4 && !has_exp && !has_constant;
  }
}

Guess choose(std::vector<Guess> guesses, const Evidence& evidence, const Recipe& recipe,
             const HeadOutputs& used) {
  // Each clue is weaker than the one before, and is ignored if it fits no guess.
  const auto narrow = [&](auto&& fits) {
    if (std::ranges::any_of(guesses, fits))
      std::erase_if(guesses, [&](const Guess& guess) { return !fits(guess); });
  };
  const Tensor& first = evidence.outputs[used.first];
  const bool is_split =
      used.count > static_cast<std::size_t>(guesses[0].arranged.flat ? 1 : guesses[0].grids());
  if (!is_split) narrow([&](const Guess& guess) { return graph_agrees(evidence, first, guess); });
  narrow([&](const Guess& guess) { return guess.arranged.classes() == recipe.labels.size(); });
  narrow([&](const Guess& guess) { return guess.arranged.classes() == 80; });
  narrow([&](const Guess& guess) {
    return evidence.metadata.from_ultralytics && guess.form.head != Head::yolox;
  });
  narrow([&](const Guess& guess) {
    const kernels::Matrix& scores = guess.arranged.levels[0].scores;
    return guess.arranged.flat && guess.form.head == Head::yolov8 &&
           scores.channel_stride > scores.cell_stride;
  });

  std::set<std::string> heads;
  for (const Guess& guess : guesses) heads.insert(fmt::format("--head {}", to_string(guess.form.head)));
  if (heads.size() > 1) {
    fail("outputs such as {} fit more than one kind of detector; choose with {}", format_shape(first.shape),
         join(std::vector(heads.begin(), heads.end()), " or "));
  }
  const bool is_raw = !guesses[0].arranged.flat || evidence.comes_from(first, "Conv");
  narrow([&](const Guess& guess) { return (guess.form.box_channels == 64) == is_raw; });
  return guesses.front();
}

/// Any detector with one output a grid has enough channels to pass for YOLOv8 or YOLOX, so that takes a clue.
bool is_another_family(const Evidence& evidence, const Recipe& recipe, const Guess& guess,
                       const HeadOutputs& used) {
  if (guess.arranged.flat || used.count != static_cast<std::size_t>(guess.grids()) ||
      guess.form.head == Head::yolov5)
    return false;
  const std::size_t classes = guess.arranged.classes();
  return classes != 80 && classes != recipe.labels.size() &&
         !graph_agrees(evidence, evidence.outputs[used.first], guess);
}

void settle_anchors(const Evidence& evidence, const Guess& guess, const Tensor& output, Recipe& recipe) {
  const bool is_raw =
      !guess.arranged.flat || evidence.comes_from(output, "Conv") || evidence.comes_from(output, "Sigmoid");
  if (guess.form.head != Head::yolov5 || !is_raw || !recipe.anchors.empty()) return;
  if (guess.arranged.levels.size() != 9) {
    fail("its raw YOLOv5 heads need {} anchors; give their widths and heights with --anchors",
         guess.arranged.levels.size());
  }
  recipe.anchors = {10, 13, 16, 30, 33, 23, 30, 61, 62, 45, 59, 119, 116, 90, 156, 198, 373, 326};
  log::info(
      "{} has raw YOLOv5 heads, so YOLOv5's standard anchors are used; if training changed them, give "
      "--anchors",
      evidence.model);
}

}  // namespace

Decoder read_as_yolo(const Evidence& evidence, Recipe& recipe) {
  const HeadOutputs used = head_outputs(evidence);
  const std::vector<Guess> guesses = guesses_for(evidence, recipe, used);
  if (guesses.empty() && !recipe.anchors.empty()) {
    fail(
        "its outputs are no YOLOv5 heads that {} numbers fit as anchors; give a width and a height for each, "
        "usually 18 numbers",
        recipe.anchors.size());
  }
  if (guesses.empty()) return {};
  const Guess guess = choose(guesses, evidence, recipe, used);
  if (!recipe.head && is_another_family(evidence, recipe, guess, used)) return {};
  const Head head = guess.form.head;
  if (recipe.activation == Activation::softmax)
    fail_usage("YOLO's scores take no softmax; use --activation sigmoid or none");

  if (head == Head::yolox) {
    if (!recipe.color || !recipe.std) {
      log::info(
          "{} has a YOLOX head, so it gets YOLOX's input: BGR from 0 to 255, padded at the right and bottom; "
          "--color, --mean, --std and --align change that",
          evidence.model);
    }
    fill_from(recipe, {.align = Alignment::top_left, .color = ColorOrder::bgr, .std = {{1, 1, 1}}});
  }
  fill_from(recipe, {.resize = Resize::letterbox,
                     .task = TaskKind::detect,
                     .head = head,
                     .conf = 0.25F,
                     .iou = head == Head::yolov8 ? 0.7F : 0.45F,
                     .max_detections = 300});
  fill_from(recipe, unit_range());
  settle_anchors(evidence, guess, evidence.outputs[used.first], recipe);
  settle_labels(evidence, guess.arranged.classes(), recipe);
  if (guess.form.trailing > 0) announce_boxes_only(evidence);

  return [used, decoder = YoloDecoder(guess.form, recipe, guess.arranged.classes())](
             std::span<const Tensor> outputs, const ImageTransform& transform, Result& result) {
    decoder(outputs.subspan(used.first, used.count), transform, result);
  };
}

}  // namespace inferry::tasks
