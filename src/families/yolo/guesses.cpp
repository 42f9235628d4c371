#include "families/yolo/guesses.h"

#include <set>
#include <utility>

namespace inferry::families::yolo {
namespace {

/// Which head's arithmetic that one has.
std::optional<Head> decoded_as(std::optional<Head> head) {
  if (head == Head::yolov7) return Head::yolov5;
  return head == Head::ppyoloe ? Head::yolov8 : head;
}

/// How many channels the boxes of a head without anchors may have: four distances, or some bins for each.
std::set<int> box_widths(const ModelFacts& facts, const YoloOutputs& used) {
  std::set<int> widths{4, 64, 68};
  const auto others = static_cast<std::int64_t>(facts.exported_classes()) + used.parts.channels;
  for (std::size_t i = 0; i < used.head_count(); ++i) {
    for (const std::int64_t axis : facts.outputs[used.order[i]].shape) {
      for (const std::int64_t width : {axis, axis - others}) {
        if (width > 4 && width <= 256 && width % 4 == 0) widths.insert(static_cast<int>(width));
      }
    }
  }
  return widths;
}

std::vector<YoloForm> forms_for(const ModelFacts& facts, const Recipe& stated, const YoloOutputs& used) {
  std::vector<YoloForm> forms;
  for (const bool boxes_last : {false, true}) {
    for (const int width : box_widths(facts, used))
      forms.push_back({.head = Head::yolov8, .box_channels = width, .boxes_last = boxes_last});
  }
  if (used.parts.keypoints == face_keypoints) {
    if (used.is_guessed) forms.clear();
    forms.push_back({Head::yolov5face, 4, 3});
  }
  if (!used.is_guessed && !used.parts.angle) {
    forms.insert(forms.end(), {{Head::yolox}, {Head::yolov5, 4, 3}, {Head::yolov5, 4, 1}});
    if (!stated.anchors.empty()) forms.insert(forms.end(), {{Head::yolov5, 4, 2}, {Head::yolov5, 4, 4}});
  }
  std::erase_if(forms,
                [&](const YoloForm& form) { return stated.head && decoded_as(stated.head) != form.head; });
  return forms;
}

/// Any output has room for some number of bins, and NanoDet's maps have them too. So an unusual number takes
/// Rockchip's sums beside it, or somebody's word.
bool bins_fit(const ModelFacts& facts, const Recipe& stated, const Guess& guess) {
  const int width = guess.form.box_channels;
  if (guess.form.boxes_last &&
      (!guess.arranged.has_boxes_apart || std::cmp_not_equal(guess.classes(), width)))
    return false;
  if (width == 4 || width == 64 || guess.classes() == facts.exported_classes()) return true;
  if (guess.arranged.flat && !stated.head) return false;
  return width == 68 ||
         (guess.arranged.has_boxes_apart && (stated.head || guess.arranged.levels[0].sums.channels > 0));
}

bool anchors_fit(const Recipe& stated, const Guess& guess) {
  if (!guess.has_anchors()) return stated.anchors.empty() || stated.head;
  // A single anchor is YOLOv6's joined output, whose objectness is a constant.
  return stated.anchors.empty() ? guess.form.anchors != 1 || guess.arranged.flat
                                : stated.anchors.size() == 2 * guess.arranged.levels.size();
}

std::vector<Guess> guesses_with(const ModelFacts& facts, const Recipe& stated, const YoloOutputs& used) {
  const std::vector<Tensor> outputs = picked(facts.outputs, used.order);
  std::vector<Guess> guesses;
  for (const bool named : {false, true}) {
    if (named && (!stated.head || !guesses.empty())) break;
    for (YoloForm form : forms_for(facts, stated, used)) {
      form.named = named;
      form.parts = used.parts.channels;
      form.apart = used.apart;
      auto arranged = arrange(form, outputs, facts.size);
      if (!arranged) continue;
      Guess guess{used, form, std::move(*arranged)};
      const bool is_face_of_one_class =
          !used.is_guessed || form.head != Head::yolov5face || guess.classes() == 1;
      if (bins_fit(facts, stated, guess) && anchors_fit(stated, guess) && is_face_of_one_class)
        guesses.push_back(std::move(guess));
    }
  }
  return guesses;
}

}  // namespace

bool Guess::has_two_columns() const {
  const Level& level = arranged.levels[0];
  const bool has_rows = arranged.has_boxes_apart ? used.order.size() == 3 : !arranged.has_channels_first();
  return arranged.flat && has_rows && form.box_channels == 4 &&
         level.objectness.channels + level.scores.channels + level.sums.channels + level.parts.channels == 2;
}

std::vector<Guess> guesses_for(const ModelFacts& facts, const Recipe& stated) {
  std::vector<Guess> guesses;
  for (const YoloOutputs& way : ways_to_share(facts, stated)) {
    if (guesses.empty()) guesses = guesses_with(facts, stated, way);
  }
  if (guesses.empty() || guesses[0].form.parts == 0) {
    for (const YoloOutputs& way : ways_with_hidden_parts(facts, stated))
      std::ranges::move(guesses_with(facts, stated, way), std::back_inserter(guesses));
  }
  if (stated.task && stated.task != TaskKind::detect)
    std::erase_if(guesses, [&](const Guess& guess) { return guess.used.parts.task() != stated.task; });
  return guesses;
}

}  // namespace inferry::families::yolo
