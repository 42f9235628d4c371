// Classifiers of a line of text, such as PP-OCR's, which tells whether it is upside down.
#include "config/recipe_keys.h"
#include "families/text/writing.h"

namespace inferry::families {

std::vector<Match> match_classify(const ModelFacts& facts, const Recipe& stated);

namespace {

/// A backbone for text halves the rows again and again, and keeps the columns.
bool has_text_backbone(const graph::Dataflow& graph) {
  return std::ranges::count_if(graph.operations(), [](const graph::Operation& one) {
           return one.has_weights() && text::halves_rows(one);
         }) >= 2;
}

/// Whether writing gets the first class, and the second once it is turned over.
bool tells_text_direction(const ModelFacts& facts, Size size, const Recipe& stated) {
  const text::Line line = text::line_across(size);
  const auto turned = [&](float x, float y) {
    return line(static_cast<float>(size.width) - x, static_cast<float>(size.height) - y);
  };
  const auto lead_of_second = [&](const text::Ink& ink) {
    const std::optional<Tensor> answer = text::answer_to(ink, size, facts, stated);
    const std::vector<float> scores = answer ? answer->to_floats() : std::vector<float>();
    return scores.size() == 2 ? scores[1] - scores[0] : 0;
  };
  return lead_of_second(line) < -0.5F && lead_of_second(turned) > 0.5F;
}

/// Only its picture differs from any other classifier's.
bool borrow_classifier(const ModelFacts& facts, Recipe stated, Match& match) {
  stated.task = TaskKind::classify;
  std::vector<Match> general = match_classify(facts, stated);
  if (general.empty() || (general[0].confirm && !general[0].confirm(general[0]))) return false;
  fill_from(match.defaults,
            {.activation = general[0].defaults.activation, .top_k = general[0].defaults.top_k});
  match.make = general[0].make;
  if (match.defaults.activation == Activation::softmax && !stated.activation)
    match.output_assumptions.emplace_back(
        "gives no probabilities, so they get a softmax; --activation changes that");
  return true;
}

}  // namespace

std::vector<Match> match_text_direction(const ModelFacts& facts, const Recipe& stated) {
  const Tensor& output = facts.outputs[0];
  if (facts.outputs.size() != 1 || facts.size == Size{} || !is_static(output.shape) ||
      output.element_count() != 2)
    return {};
  const Size size = text::size_where_open(facts, {192, 48});
  const auto& graph = facts.traits.dataflow;
  const bool is_built_for_text = graph && has_text_backbone(*graph);
  if (!text::is_line(size) || (graph && !is_built_for_text)) return {};

  Match match{is_built_for_text ? Clue::graph : Clue::grid, text::line_picture(), 2};
  fill_from(match.defaults, {.size = size, .task = TaskKind::classify});
  match.keeps_height = true;
  text::assume_range("a classifier of lines of text", stated, match);
  match.confirm = [&facts, stated, size, is_built_for_text](Match& it) {
    const bool is_direction = tells_text_direction(facts, size, stated);
    if (is_direction) it.defaults.labels = {"0", "180"};
    return (is_direction || is_built_for_text) && borrow_classifier(facts, stated, it);
  };
  return {match};
}

}  // namespace inferry::families
