// Tells the YOLO families apart. Their shapes overlap: [1,8400,85] is YOLOX with 80 classes, or YOLOv8
// with 81.
#include <algorithm>
#include <set>

#include "core/error.h"
#include "core/log.h"
#include "tasks/reading.h"
#include "tasks/recipe_keys.h"
#include "tasks/yolo_decoder.h"
#include "tasks/yolo_outputs.h"

namespace inferry::tasks {
namespace {

struct Guess {
  YoloForm form;
  YoloLevels arranged;

  int grids() const { return static_cast<int>(arranged.levels.size()) / form.anchors; }
};

std::vector<Guess> guesses_for(const Evidence& evidence, const Recipe& recipe, const YoloOutputs& used) {
  const std::vector<Tensor> outputs = picked(evidence.outputs, used.order);
  std::vector<YoloForm> forms{
      {Head::yolov8, 4}, {Head::yolov8, 64}, {Head::yolox}, {Head::yolov5, 4, 3}, {Head::yolov5, 4, 1}};
  if (!recipe.anchors.empty()) forms.insert(forms.end(), {{Head::yolov5, 4, 2}, {Head::yolov5, 4, 4}});

  const std::optional<Head> head = recipe.head || recipe.anchors.empty() ? recipe.head : Head::yolov5;
  std::vector<Guess> guesses;
  for (const bool named : {false, true}) {
    for (YoloForm form : forms) {
      if (head ? head != form.head : named) continue;
      form.named = named;
      form.parts = used.parts.channels;
      form.apart = used.apart;
      const auto arranged = arrange(form, outputs, evidence.size);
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
  const int of_parts = guess.form.parts > 0 && guess.form.apart == 0 ? 1 : 0;
  const auto branches = std::ssize(origins) / (guess.arranged.flat ? guess.grids() : 1) - of_parts;
  const bool has_constant = std::ranges::count(origins, "Constant") > 0;
  const bool has_exp = evidence.traits.ops.contains("Exp");
  switch (guess.form.head) {
    case Head::yolox: return is_raw ? branches == 3 : has_exp;
    case Head::yolov5: return is_raw ? branches == 1 : has_constant;
    default: return is_raw ? branches == 2 : guess.form.box_channels == 4 && !has_exp && !has_constant;
  }
}

Guess choose(std::vector<Guess> guesses, const Evidence& evidence, const Recipe& recipe,
             const YoloOutputs& used) {
  // Each clue is weaker than the one before, and is ignored if it fits no guess.
  const auto narrow = [&](auto&& fits) {
    if (std::ranges::any_of(guesses, fits))
      std::erase_if(guesses, [&](const Guess& guess) { return !fits(guess); });
  };
  const Tensor& first = evidence.outputs[used.order[0]];
  const bool is_split =
      used.head_count() > static_cast<std::size_t>(guesses[0].arranged.flat ? 1 : guesses[0].grids());
  if (!is_split) narrow([&](const Guess& guess) { return graph_agrees(evidence, first, guess); });
  narrow([&](const Guess& guess) { return guess.arranged.classes() == recipe.labels.size(); });
  narrow([&](const Guess& guess) { return guess.arranged.classes() == (used.parts.keypoints ? 1 : 80); });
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
                       const YoloOutputs& used) {
  if (guess.arranged.flat || used.head_count() != static_cast<std::size_t>(guess.grids()) ||
      guess.form.head == Head::yolov5)
    return false;
  const std::size_t classes = guess.arranged.classes();
  return classes != 80 && used.parts.channels == 0 && classes != recipe.labels.size() &&
         !graph_agrees(evidence, evidence.outputs[used.order[0]], guess);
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
  YoloOutputs used;
  std::vector<Guess> guesses;
  for (const YoloOutputs& way : ways_to_share(evidence, recipe)) {
    if (guesses.empty()) guesses = guesses_for(evidence, recipe, used = way);
  }
  if (guesses.empty() && !recipe.anchors.empty()) {
    fail(
        "its outputs are no YOLOv5 heads that {} numbers fit as anchors; give a width and a height for each, "
        "usually 18 numbers",
        recipe.anchors.size());
  }
  if (guesses.empty()) return {};
  const Guess guess = choose(guesses, evidence, recipe, used);
  if (!recipe.head && is_another_family(evidence, recipe, guess, used)) return {};
  if (!settle_parts(evidence, used.parts, recipe)) return {};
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

                     .head = head,
                     .conf = 0.25F,
                     .iou = head == Head::yolov8 ? 0.7F : 0.45F,
                     .max_detections = 300});
  fill_from(recipe, unit_range());
  settle_anchors(evidence, guess, evidence.outputs[used.order[0]], recipe);
  settle_labels(evidence, guess.arranged.classes(), recipe);

  const YoloDecoder decoder(guess.form, recipe, guess.arranged.classes());
  if (recipe.task == TaskKind::segment) used.order.push_back(used.parts.prototypes.value());
  if (used.order.size() == evidence.outputs.size() && std::ranges::is_sorted(used.order)) return decoder;
  return
      [decoder, order = used.order](std::span<const Tensor> outputs, const ImageTransform& transform,
                                    Result& result) { decoder(picked(outputs, order), transform, result); };
}

}  // namespace inferry::tasks
