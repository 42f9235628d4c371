// A match probes only if no stronger one stands, since a probe costs a compile and an execution. One that has
// only its shape becomes a refusal, since a wrong reading would exit with 0. The exception is a YOLO's table
// or a list of six columns that is blank on the probe: it is read, and each row that it later reports is
// checked.
#include "families/recognition/competition.h"

#include <algorithm>

#include "config/labels.h"
#include "config/recipe_keys.h"
#include "core/data/tensor.h"
#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "families/text/writing.h"

namespace inferry::families {

#define INFERRY_ENTRY(name) std::vector<Match> match_##name(const ModelFacts& facts, const Recipe& stated);
#include "families/registry.inc"
#undef INFERRY_ENTRY

namespace {

/// Label files for TensorFlow and torchvision start with a class that many models lack.
bool is_background(const std::string& label) {
  const std::vector<std::string> words = split(lower(label), "_?");
  return words.empty() ||
         (words.size() == 1 && (words[0] == "background" || words[0] == "dummy" || words[0] == "unlabeled"));
}

/// Makes labels as they were read fit the count of classes, or warns.
void fit_labels(const ModelFacts& facts, std::size_t classes, Labels& labels) {
  const std::string& model = facts.model;
  const bool has_blank_lines = std::ranges::count(labels, blank_line) > 0;
  labels = fitted(std::move(labels), classes);
  if (labels.empty() || labels.size() == classes) return;
  if (classes == 0) {
    if (has_blank_lines) {
      log::warning(
          "{} does not tell how many classes it has, so the blank lines among its labels are left out; "
          "if they are classes, name them",
          model);
    }
  } else if (labels.size() == classes + 1 && (is_background(labels[0]) || is_heading(labels[0]))) {
    log::warning("{} has {} classes, but there are {} labels, so the first is left out as {}", model, classes,
                 labels.size(), is_heading(labels[0]) ? "a heading" : "the background");
    labels.erase(labels.begin());
  } else {
    log::warning("{} has {} classes, but there are {} labels, so names may be wrong; check --labels", model,
                 classes, labels.size());
  }
}

/// Gives `recipe` the names of its classes, and says so where that is a guess.
void settle_labels(const ModelFacts& facts, std::size_t classes, Recipe& recipe) {
  if (recipe.labels.empty() && classes == 1 && recipe.keypoints == std::array{17, 3}) {
    recipe.labels = {"person"};
    log::info("{} does not name its class, and has as many keypoints as COCO's people; --labels changes that",
              facts.model);
  }
  if (recipe.labels.empty() && finds_objects(recipe.task.value())) {
    recipe.labels = coco_labels(classes);
    if (!recipe.labels.empty()) {
      log::info("{} names none of its {} classes, so COCO's names are used; --labels changes that",
                facts.model, classes);
    }
  }
  fit_labels(facts, classes, recipe.labels);
}

/// The flag that picks this match from the others.
std::string flag_of(const Match& match, const std::vector<Match>& all) {
  const Recipe& its = match.defaults;
  std::string task = fmt::format("--task {}", task_info(its.task.value()).name);
  if (!its.head) return task;
  const auto has_its_head = [&](const Match& other) { return other.defaults.head == its.head; };
  return fmt::format("--head {}{}", to_string(*its.head),
                     std::ranges::count_if(all, has_its_head) > 1 ? " " + task : "");
}

[[noreturn]] void fail_on_tie(const std::vector<Match>& tied, const ModelFacts& facts, const Recipe& stated) {
  std::vector<std::string> flags;
  std::vector<std::string> counts;
  for (const Match& match : tied) {
    flags.push_back(flag_of(match, tied));
    if (match.classes > 0) counts.push_back(std::to_string(match.classes));
  }
  fail("{} fit more than one kind of model{}{}; choose with {}", name_outputs(facts),
       counts.size() == tied.size() ? fmt::format(", with {} classes", join(counts, " or ")) : "",
       stated.labels.empty() ? "" : fmt::format(" (there are {} labels)", fitted(stated.labels, 0).size()),
       join(flags, " or "));
}

std::string what_is_asked(const Recipe& recipe) {
  if (recipe.task == TaskKind::segment) return "a detector with mask prototypes";
  if (recipe.task == TaskKind::pose) return "a detector with so many --keypoints";
  if (recipe.head) return fmt::format("a {} head", to_string(*recipe.head));
  if (recipe.task == TaskKind::detect) return "a detector that inferry knows";
  if (recipe.task == TaskKind::classify) return "a classifier";
  return fmt::format("a model for the task {}", task_info(recipe.task.value()).name);
}

/// For matches that have nothing but their shape.
std::string refusal_for(const std::vector<Match>& doubtful, const ModelFacts& facts) {
  if (doubtful.empty()) {
    return fmt::format(
        "{} are not those of a model that inferry knows; use --task raw to get the tensors, or a plugin to "
        "read them",
        name_outputs(facts));
  }
  std::vector<std::string> readings;
  for (const Match& match : doubtful) {
    const std::string flag = flag_of(match, doubtful);
    readings.push_back(match.doubt.empty() ? flag : fmt::format("{} (but {})", flag, match.doubt));
  }
  return fmt::format(
      "{} fit a kind of model by their shape alone; if you know what it is, give {}, or use --task raw to "
      "get the tensors",
      name_outputs(facts), join(readings, " or "));
}

}  // namespace

Size usual_size(const graph::Traits& traits, std::size_t output_axes) {
  // A recogniser of text fails on a square only after all of its convolutions.
  if (output_axes == 3 && traits.dataflow &&
      std::ranges::any_of(traits.dataflow->operations(), text::halves_rows))
    return text::usual_line;
  return output_axes == 2 ? Size{224, 224} : Size{640, 640};
}

std::string name_outputs(const ModelFacts& facts) {
  std::vector<std::string> shapes;
  for (const Tensor& output : facts.outputs) shapes.push_back(format_shape(output.shape));
  return fmt::format("its outputs, {},", join(shapes, " "));
}

std::vector<Match> strongest(std::vector<Match> matches, const Recipe& stated) {
  std::ranges::stable_sort(matches, std::greater{}, &Match::clue);
  std::vector<Match> standing;
  Clue best = Clue::shape;
  for (auto tier = matches.begin(); tier != matches.end() && tier->clue >= best;) {
    // All that claim as much are asked, so that their order does not decide.
    for (const Clue claimed = tier->clue; tier != matches.end() && tier->clue == claimed; ++tier) {
      const bool is_allowed = (!stated.task || stated.task == tier->defaults.task) &&
                              (!stated.head || stated.head == tier->defaults.head);
      if (!is_allowed || (tier->confirm && !tier->confirm(*tier))) continue;
      best = std::max(best, tier->clue);
      standing.push_back(*tier);
    }
  }
  std::erase_if(standing, [&](const Match& match) { return match.clue < best; });
  return standing;
}

Recognition recognise(const ModelFacts& facts, Recipe& recipe, bool is_for_pictures) {
  if (recipe.task == TaskKind::raw) return {};
  std::vector<Match> matches;
#define INFERRY_ENTRY(name) std::ranges::move(match_##name(facts, recipe), std::back_inserter(matches));
#include "families/registry.inc"
#undef INFERRY_ENTRY

  const std::vector<Match> best = strongest(std::move(matches), recipe);
  // That it detects does not say how.
  const bool is_named = recipe.head || recipe.task.value_or(TaskKind::detect) != TaskKind::detect;
  if (best.empty() && (recipe.task || recipe.head))
    fail("{} are not those of {}; check --task and --head, or use --task raw", name_outputs(facts),
         what_is_asked(recipe));
  if (best.empty() || (best[0].clue == Clue::shape && !is_named)) {
    if (recipe.task) throw Error(refusal_for(best, facts));
    return {.refusal = refusal_for(best, facts)};
  }
  if (best.size() > 1) fail_on_tie(best, facts, recipe);

  const Match& winner = best[0];
  const auto announce = [&](const std::string& assumption) { log::info("{} {}", facts.model, assumption); };
  std::ranges::for_each(winner.assumptions, announce);
  if (!is_for_pictures) std::ranges::for_each(winner.output_assumptions, announce);
  recipe.keypoints.reset();  // Those that the metadata tells of may have been cut off.
  fill_from(recipe, winner.defaults);
  settle_labels(facts, winner.classes, recipe);
  return {winner.make(recipe),
          facts.has_open_size ? winner.input_size : nullptr,
          winner.keeps_height,
          {},
          winner.make};
}

}  // namespace inferry::families
