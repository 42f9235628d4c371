// What each head is fed, and what is assumed where the file does not tell.
#include "families/yolo/defaults.h"

#include <numbers>
#include <utility>

#include "core/error.h"
#include "families/yolo/decoder.h"
#include "families/yolo/graph_clues.h"

namespace inferry::families::yolo {
namespace {

bool has_raw_boxes(const ModelFacts& facts, const Guess& guess, const ProbeClues* probed) {
  const Tensor& first = facts.outputs[guess.used.order[0]];
  return !guess.arranged.flat || facts.comes_from(first, "Conv") || facts.comes_from(first, "Sigmoid") ||
         (probed != nullptr && probed->logits && probed->coding.unit == BoxCoding::on_grid);
}

/// PaddleDetection has the corners of each cell together, but the scores of each class.
bool is_paddles_pair(const ModelFacts& facts, const Guess& guess, const ProbeClues* probed) {
  if (facts.outputs.size() != 2 || !guess.arranged.has_boxes_apart || probed == nullptr ||
      !probed->coding.corners)
    return false;
  const auto [least, most] = std::minmax(facts.outputs[0].shape.back(), facts.outputs[1].shape.back());
  return least == 4 && std::cmp_greater(most, guess.classes()) && guess.arranged.has_channels_first();
}

Head head_of(const ModelFacts& facts, const Recipe& stated, const Guess& guess, const ProbeClues* probed) {
  const YoloForm& form = guess.form;
  if (stated.head) return *stated.head;
  if (form.head == Head::yolov5 && has_raw_boxes(facts, guess, probed) && has_yolov7_backbone(facts))
    return Head::yolov7;
  if (form.head != Head::yolov8 || facts.metadata.from_ultralytics || form.parts > 0) return form.head;
  const bool has_other_bins = form.box_channels != 4 && form.box_channels != 64;
  return has_other_bins || is_paddles_pair(facts, guess, probed) ? Head::ppyoloe : Head::yolov8;
}

void assume_picture(Match& match, const Recipe& stated, const Guess& guess) {
  Recipe& defaults = match.defaults;
  if (defaults.head == Head::yolox) {
    defaults.align = Alignment::top_left;
    defaults.color = ColorOrder::bgr;
    defaults.std = {1, 1, 1};
    if (stated.color && stated.std) return;
    match.assumptions.emplace_back(
        "has a YOLOX head, so it gets YOLOX's input: BGR from 0 to 255, padded at the right and bottom; "
        "--color, --mean, --std and --align change that");
  } else if (defaults.head == Head::ppyoloe) {
    // Rockchip's exports, which add the sums, get a letterbox from its own code. Its YOLOv6 m looks the same.
    const bool is_rockchips = guess.arranged.levels[0].sums.channels > 0;
    if (!is_rockchips) defaults.resize = Resize::stretch;
    if (stated.resize && stated.std) return;
    match.assumptions.push_back(
        fmt::format("has a PP-YOLOE head, so it gets {} RGB from 0 to 1, as PP-YOLOE+ takes it; --resize "
                    "changes that, and the first PP-YOLOE needs "
                    "--mean 123.675,116.28,103.53 --std 58.395,57.12,57.375",
                    is_rockchips ? "a letterbox of" : "stretched"));
  }
}

void assume_anchors(Match& match, const ModelFacts& facts, const Guess& guess) {
  if (const std::size_t anchors = guess.arranged.levels.size(); anchors != 9) {
    match.make = [anchors](const Recipe& /*recipe*/) -> Decoder {
      fail("its raw YOLOv5 heads need {} anchors; give their widths and heights with --anchors", anchors);
    };
    return;
  }
  std::vector<float>& anchors = match.defaults.anchors;
  std::string_view name = "YOLOv5";
  std::string_view other = facts.traits.ops.contains("Conv") ? "" : ", or for a YOLOv7 --head yolov7";
  if (match.defaults.head == Head::yolov7) {
    anchors = {12, 16, 19, 36, 40, 28, 36, 75, 76, 55, 72, 146, 142, 110, 192, 243, 459, 401};
    name = "YOLOv7";
    other = ", or --head yolov5 for those in YOLOv7-tiny's configuration";
  } else if (match.defaults.head == Head::yolov5face) {
    anchors = {4, 5, 8, 10, 13, 16, 23, 29, 43, 55, 73, 105, 146, 217, 231, 300, 335, 433};
    name = "YOLOv5-face";
    other = "";
  } else {
    anchors = {10, 13, 16, 30, 33, 23, 30, 61, 62, 45, 59, 119, 116, 90, 156, 198, 373, 326};
  }
  match.assumptions.push_back(fmt::format(
      "has raw {0} heads, so {0}'s standard anchors are used; if training changed them, give --anchors{1}",
      name, other));
}

/// A head with distributions takes a sigmoid of its angles and scales that, and may be cut at each step.
AngleCoding angle_coding(const ModelFacts& facts, const Guess& guess) {
  if (guess.form.box_channels == 4) return AngleCoding::radians;
  const Tensor& angles = facts.outputs[guess.used.order.back()];
  const auto origins = facts.origins(angles);
  const std::string last = origins.empty() ? "" : origins.back();
  if (last == "Conv") return AngleCoding::logit;
  if (last == "Sigmoid") return AngleCoding::sigmoid;
  if (last == "Mul") return AngleCoding::radians;

  const std::vector<Tensor> outputs = picked(facts.probe(), guess.used.order);
  const std::optional<YoloLevels> probed = arrange(guess.form, outputs, facts.size);
  if (!probed || guess.form.apart != 1)
    return probed && !has_logits(*probed, std::nullopt) ? AngleCoding::sigmoid : AngleCoding::logit;
  const std::vector<float> values = outputs.back().to_floats();
  const auto [least, most] = std::ranges::minmax(values);
  if (least >= -0.01F && most <= 1.01F) return AngleCoding::sigmoid;
  constexpr float quarter = std::numbers::pi_v<float> / 4 + 0.01F;
  return least >= -quarter && most <= 3 * quarter ? AngleCoding::radians : AngleCoding::logit;
}

Decoder decoder_for(std::size_t output_count, Guess guess, BoxCoding coding, const Recipe& recipe) {
  if (recipe.activation == Activation::softmax)
    fail_usage("YOLO's scores take no softmax; use --activation sigmoid or none");
  YoloDecoder decoder(guess.form, recipe, guess.classes(), coding);
  std::vector<std::size_t>& order = guess.used.order;
  if (recipe.task == TaskKind::segment) order.push_back(guess.used.parts.prototypes.value());
  if (order.size() == output_count && std::ranges::is_sorted(order)) return decoder;
  return [decoder, order](std::span<const Tensor> outputs, const ImageTransform& transform, Result& result) {
    decoder(picked(outputs, order), transform, result);
  };
}

}  // namespace

void complete(Match& match, const ModelFacts& facts, const Recipe& stated, const Guess& guess,
              const ProbeClues* probed) {
  Match usual = detector_match(match.clue, head_of(facts, stated, guess, probed), guess.used.parts, stated);
  match.defaults = std::move(usual.defaults);
  match.assumptions = std::move(usual.assumptions);
  match.classes = guess.classes();
  match.defaults.iou = guess.form.head == Head::yolov8 ? 0.7F : 0.45F;
  // It is called again for each request's recipe, when the facts are gone.
  match.make = [&facts, guess, settled = std::make_shared<std::optional<Guess>>(),
                count = facts.outputs.size(),
                coding = probed != nullptr ? probed->coding : BoxCoding{}](const Recipe& recipe) {
    if (!*settled && settled->emplace(guess).used.parts.angle)
      (*settled)->form.angle = angle_coding(facts, guess);
    return decoder_for(count, **settled, coding, recipe);
  };
  if (guess.form.head == Head::yolov5face) {
    match.assumptions.clear();  // Its keypoints are no guess.
    if (match.classes == 1) match.defaults.labels = {"face"};
  }
  if (guess.used.parts.angle && guess.used.is_guessed && !turns_boxes(facts)) {
    match.assumptions.emplace_back(
        "is read as giving oriented boxes, since its last channel holds angles; if that is a class's score, "
        "name all classes with --labels");
  }
  assume_picture(match, stated, guess);
  if (guess.has_anchors() && stated.anchors.empty() && has_raw_boxes(facts, guess, probed))
    assume_anchors(match, facts, guess);
}

}  // namespace inferry::families::yolo
