// Tells the YOLO families apart. Their shapes overlap: [1,8400,85] is YOLOX with 80 classes, or YOLOv8
// with 81, or with 80 and an angle.
#include <algorithm>

#include "config/labels.h"
#include "core/error.h"
#include "families/yolo/defaults.h"
#include "families/yolo/graph_clues.h"

namespace inferry::families {
namespace yolo {
namespace {

bool metadata_agrees(const ModelFacts& facts, const Guess& guess) {
  return guess.classes() == facts.exported_classes() && guess.form.head != Head::yolox;
}

/// A list of 100 or 300 final detections has, at some sizes, as many rows as grids have cells.
bool is_final_list(const ModelFacts& facts, const Recipe& recipe, const YoloOutputs& used) {
  const Shape& shape = facts.outputs[used.order[0]].shape;
  if (recipe.head || used.order.size() != 1 || shape.size() != 3 || shape[2] != 6 + used.parts.channels)
    return false;
  if (facts.traits.ops.contains("TopK") || facts.traits.ops.contains("NonMaxSuppression")) return true;
  if (used.is_guessed || facts.traits.ops.contains("Sigmoid") || (shape[1] != 100 && shape[1] != 300))
    return false;
  fail(
      "its output of {} may be final detections or the cells of grids; choose with --head end2end, yolov8, "
      "yolov5 or yolox",
      format_shape(shape));
}

/// Other families take anchors too, so they are only refused where the outputs are a YOLO's without them.
void check_anchors(const ModelFacts& facts, const Recipe& stated) {
  Recipe without = stated;
  without.anchors.clear();
  const auto is_yolo = [](const Guess& guess) {
    return guess.arranged.flat || guess.grids() > 2 || guess.form.named;
  };
  if (std::ranges::none_of(guesses_for(facts, without), is_yolo)) return;
  fail(
      "its outputs are no YOLOv5 heads that {} numbers fit as anchors; give a width and a height for each, "
      "usually 18 numbers",
      stated.anchors.size());
}

/// The match of a YOLO that its metadata or its graph identifies, which then takes no probe.
std::optional<Match> identified(const ModelFacts& facts, const Recipe& stated,
                                const std::vector<Guess>& guesses) {
  const auto only = [&](auto&& fits) {
    return std::ranges::count_if(guesses, fits) == 1 ? &*std::ranges::find_if(guesses, fits) : nullptr;
  };
  const auto is_counted = [&](const Guess& guess) { return metadata_agrees(facts, guess); };
  const bool is_any_counted = std::ranges::any_of(guesses, is_counted);
  const Guess* found = only([&](const Guess& guess) {
    return is_counted(guess) == is_any_counted && graph_clue(facts, guess) == GraphClue::proof;
  });
  if (found == nullptr) {
    found = only(is_counted);
    if (found == nullptr || found->used.is_guessed || found->has_two_columns()) return std::nullopt;
  }
  Match match{is_any_counted ? Clue::metadata : Clue::graph};
  complete(match, facts, stated, *found, nullptr);
  return match;
}

/// Chooses among guesses by a probe, once the first of their matches is asked.
class Choice {
 public:
  Choice(const ModelFacts& facts, const Recipe& stated, std::vector<Guess> guesses)
      : facts_(facts), stated_(stated), guesses_(std::move(guesses)) {}

  bool confirm(std::size_t index, Match& match) {
    if (clues_.empty()) choose();
    if (std::ranges::count(left_, index) == 0) return false;
    const ProbeClues& clues = clues_[index];
    complete(match, facts_, stated_, guesses_[index], &clues);
    if (may_hide_keypoints(index)) {
      match.output_assumptions.emplace_back(
          "is read as giving 52 classes; if it has one class and 17 keypoints, give --task pose");
    }
    if (rests_on_its_cells(index)) {
      match.output_assumptions.emplace_back(
          "is read as a YOLO since it has as many cells, though a test picture shows no box; if it is none, "
          "give --task raw");
    }
    if (std::ranges::none_of(left_, [&](std::size_t i) { return clues_[i].doubt().empty(); })) {
      match.clue = Clue::shape;
      match.doubt = clues.doubt();
    } else if (may_be_queries(index) || may_be_picodet(index, match)) {
      match.clue = Clue::values;
    }
    return true;
  }

 private:
  using Fits = std::function<bool(const Guess& guess, const ProbeClues& clues)>;

  bool any(const Fits& fits) const {
    return std::ranges::any_of(left_, [&](std::size_t i) { return fits(guesses_[i], clues_[i]); });
  }
  void keep(const Fits& fits) {
    std::erase_if(left_, [&](std::size_t i) { return !fits(guesses_[i], clues_[i]); });
  }

  /// A clue that fits no guess is ignored.
  void narrow(const Fits& fits) {
    if (any(fits)) keep(fits);
  }
  void narrow(const std::function<bool(const Guess& guess)>& fits) {
    narrow([&](const Guess& guess, const ProbeClues& /*clues*/) { return fits(guess); });
  }

  /// Where a probe finds no object, and idle cells hold no keypoints, nothing shows those.
  bool may_hide_keypoints(std::size_t index) const {
    const Guess& guess = guesses_[index];
    return guess.is_usual_v8() && guess.form.parts == 0 && !stated_.task && stated_.labels.empty() &&
           guess.classes() == 1 + coco_keypoints[0] * coco_keypoints[1];
  }

  /// A model that gives next to nothing for any picture would look the same.
  bool rests_on_its_cells(std::size_t index) const {
    const Guess& guess = guesses_[index];
    return clues_[index].is_idle && !stated_.head && !stated_.task && !metadata_agrees(facts_, guess) &&
           graph_clue(facts_, guess) == GraphClue::none;
  }

  /// A DETR may have as many queries as grids have cells.
  bool may_be_queries(std::size_t index) const {
    const BoxCoding& coding = clues_[index].coding;
    const YoloLevels& arranged = guesses_[index].arranged;
    return left_.size() == 1 && coding.unit == BoxCoding::fractions && !coding.follows_cells &&
           !arranged.has_channels_first() && arranged.levels[0].scores.cells <= 1000;
  }

  /// PicoDet has PP-YOLOE's two tables, with a fourth grid.
  bool may_be_picodet(std::size_t index, const Match& match) const {
    return match.defaults.head == Head::ppyoloe && guesses_[index].arranged.flat &&
           guesses_[index].grids() == 4;
  }

  void choose() {
    for (const Guess& guess : guesses_) {
      left_.push_back(clues_.size());
      clues_.push_back(probe_clues(facts_, stated_, guess));
    }
    if (std::ranges::any_of(clues_, [](const ProbeClues& clues) { return clues.lists_classes; }))
      left_.clear();
    choose_parts();
    narrow_by_values();
    narrow_by_custom();
    if (left_.size() > 1) add_possible_angles();
  }

  /// So that the tie names their task too.
  void add_possible_angles() {
    for (std::size_t i = 0; i < clues_.size(); ++i) {
      if (clues_[i].parts == PartsClue::possible && clues_[i].doubt().empty()) left_.push_back(i);
    }
  }

  /// Channels are scores, unless their values show that they are keypoints or an angle.
  void choose_parts() {
    const auto passes_as_scores = [&](Head head) {
      return any([&](const Guess& guess, const ProbeClues& clues) {
        return !guess.used.is_guessed &&
               guess.form.head == (head == Head::yolov5face ? Head::yolov5 : head) && clues.doubt().empty();
      });
    };
    const Fits stands = [&](const Guess& guess, const ProbeClues& clues) {
      const bool is_counted = metadata_agrees(facts_, guess) && clues.parts > PartsClue::possible;
      return clues.doubt().empty() &&
             (clues.parts == PartsClue::shown || is_counted ||
              (clues.parts > PartsClue::possible && !passes_as_scores(guess.form.head)));
    };
    std::vector<std::size_t> standing;
    std::ranges::copy_if(left_, std::back_inserter(standing),
                         [&](std::size_t i) { return stands(guesses_[i], clues_[i]); });
    if (!standing.empty()) {
      left_ = standing;
      narrow([](const Guess&, const ProbeClues& clues) { return clues.parts == PartsClue::shown; });
      return;
    }
    const auto is_unclear = [&](TaskKind task) {
      return any([&](const Guess& guess, const ProbeClues& clues) {
        return guess.used.parts.task() == task && clues.parts == PartsClue::unclear && clues.doubt().empty();
      });
    };
    if (is_unclear(TaskKind::pose))
      fail("its last 51 channels may be classes or 17 keypoints; choose with --task detect or --task pose");
    if (is_unclear(TaskKind::obb)) {
      fail(
          "its last channel may be a class or the angle of oriented boxes; choose with --task detect or "
          "--task obb, or give --keypoints if its cells have those");
    }
    keep([](const Guess& guess, const ProbeClues&) { return !guess.used.is_guessed; });
  }

  void narrow_by_values() {
    // Other heads are rare with the channels first, and their objectness would hide what else is odd.
    const bool is_odd_v8 = !any([](const Guess& guess, const ProbeClues& clues) {
      return guess.is_usual_v8() && clues.scores_doubt.empty();
    });
    if (is_odd_v8 && any([](const Guess& guess, const ProbeClues&) { return guess.is_usual_v8(); })) {
      narrow([&](const Guess& guess) {
        return guess.form.head == Head::yolov8 || guess.classes() == 80 ||
               labels_fit(stated_.labels, guess.classes()) || graph_clue(facts_, guess) != GraphClue::none;
      });
    }
    // In a table, offsets and distances differ too little to choose a head by.
    narrow([](const Guess& guess, const ProbeClues& clues) {
      const bool is_table = guess.arranged.flat && guess.form.box_channels == 4;
      return (is_table ? clues.scores_doubt : clues.doubt()).empty();
    });
    narrow([&](const Guess& guess) { return metadata_agrees(facts_, guess); });
    narrow([&](const Guess& guess) { return graph_clue(facts_, guess) != GraphClue::none; });
    // The logits of YOLOv5's grids vary as distributions do.
    if (any([](const Guess&, const ProbeClues& clues) { return clues.has_distributions; })) {
      keep([](const Guess& guess, const ProbeClues& clues) {
        return clues.has_distributions || (guess.has_anchors() && !guess.arranged.flat);
      });
    }
  }

  /// Each clue is weaker than the one before. One guess is left, or one for each head that nothing rules out.
  void narrow_by_custom() {
    if (left_.empty()) return;
    const std::size_t usual_classes = guesses_[left_[0]].used.parts.keypoints ? 1 : 80;
    const Fits is_usual_v8 = [](const Guess& guess, const ProbeClues&) { return guess.is_usual_v8(); };
    const std::vector<std::size_t> before_labels = left_;
    const bool had_usual_v8 = any(is_usual_v8);
    narrow([&](const Guess& guess) { return labels_fit(stated_.labels, guess.classes()); });
    narrow([&](const Guess& guess) { return guess.classes() == usual_classes; });
    // Either clue alone would make an objectness of YOLOv8's first class, if a name is missing or it has 81.
    if (had_usual_v8 && !any(is_usual_v8) &&
        !(guesses_[left_[0]].classes() == usual_classes && labels_fit(stated_.labels, usual_classes))) {
      left_ = before_labels;
    } else {
      narrow([&](const Guess& guess) {
        return facts_.metadata.from_ultralytics && guess.form.head != Head::yolox;
      });
      narrow(is_usual_v8);
      narrow([](const Guess&, const ProbeClues& clues) { return clues.has_objectness; });
      // YOLOv6's table, the only one with an objectness and no anchors but YOLOX's, is always decoded.
      if (!any([](const Guess& guess, const ProbeClues&) {
            return guess.form.head == Head::yolov8 || guess.form.anchors > 1;
          })) {
        narrow([](const Guess& guess, const ProbeClues& clues) {
          return guess.form.head == Head::yolox && clues.coding.unit == BoxCoding::on_grid &&
                 clues.coding.is_settled;
        });
      }
    }
    const auto head = [&](std::size_t i) { return guesses_[i].form.head; };
    std::ranges::stable_sort(left_, {}, head);
    const auto is_same = [&](std::size_t a, std::size_t b) { return head(a) == head(b); };
    left_.erase(std::unique(left_.begin(), left_.end(), is_same), left_.end());
  }

  const ModelFacts& facts_;
  const Recipe& stated_;
  std::vector<Guess> guesses_;
  std::vector<ProbeClues> clues_;
  std::vector<std::size_t> left_;
};

}  // namespace
}  // namespace yolo

std::vector<Match> match_yolo(const ModelFacts& facts, const Recipe& stated) {
  if (!may_find_objects(facts, stated)) return {};
  std::vector<yolo::Guess> guesses = yolo::guesses_for(facts, stated);
  if (guesses.empty() && !stated.anchors.empty()) yolo::check_anchors(facts, stated);
  for (const yolo::Guess& guess : guesses) {
    if (yolo::is_final_list(facts, stated, guess.used)) return {};
  }
  if (std::optional<Match> match = yolo::identified(facts, stated, guesses)) return {std::move(*match)};

  // The matches must come in the order of their heads, as a tie then names them.
  std::ranges::stable_sort(guesses, {}, [](const yolo::Guess& guess) { return guess.form.head; });
  const auto choice = std::make_shared<yolo::Choice>(facts, stated, guesses);
  std::vector<Match> matches;
  for (std::size_t i = 0; i < guesses.size(); ++i) {
    Match& match = matches.emplace_back(Match{Clue::grid});
    yolo::complete(match, facts, stated, guesses[i], nullptr);
    match.confirm = [choice, i](Match& self) { return choice->confirm(i, self); };
  }
  return matches;
}

}  // namespace inferry::families
