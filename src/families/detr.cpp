// Transformers, which answer each of a fixed set of queries with class scores and a normalised centre box, or
// list the best of those answers.
#include "config/recipe_keys.h"
#include "core/error.h"
#include "families/lists/exporters.h"
#include "families/lists/queries.h"
#include "families/lists/structure.h"

namespace inferry::families {
namespace {

using lists::Queries;
using lists::QuerySurvey;

/// The ways to find boxes and scores in the outputs.
std::vector<Queries> detr_queries_in(const std::vector<Tensor>& outputs) {
  const auto is_table = [&](std::size_t i) {
    return outputs[i].shape.size() == 3 && lists::is_table(outputs[i]);
  };
  if (outputs.size() == 1)
    return is_table(0) && outputs[0].shape[2] > 4 ? std::vector{Queries{}} : std::vector<Queries>{};
  std::vector<Queries> ways;
  for (std::size_t boxes = 0; boxes < outputs.size(); ++boxes) {
    for (std::size_t scores = 0; scores < outputs.size(); ++scores) {
      if (boxes != scores && is_table(boxes) && is_table(scores) && outputs[boxes].shape[2] == 4 &&
          outputs[scores].shape[2] > 0 && outputs[scores].shape[1] == outputs[boxes].shape[1]) {
        ways.push_back({boxes, scores});
      }
    }
  }
  return ways;
}

/// Where there are four classes, or hidden states beside the scores. Names only decide what nothing else
/// does.
Queries likeliest_detr_queries(const ModelFacts& facts, const std::vector<Queries>& ways) {
  if (ways.size() == 1) return ways[0];
  return *std::ranges::max_element(ways, {}, [&](const Queries& way) {
    const QuerySurvey survey = lists::survey_of(facts.probe(), way);
    return std::tuple(survey.stray == 0, survey.most(survey.framed),
                      survey.most(survey.negative) || survey.most(survey.nothing),
                      facts.outputs[way.scores].name.ends_with("logits"));
  });
}

/// A softmax or a sampling of weights, and a normalisation, which no transformer lacks.
bool has_detr_attention(const ModelFacts& facts) {
  const std::set<std::string>& ops = facts.traits.ops;
  return ops.contains("MatMul") && (ops.contains("Softmax") || ops.contains("GridSample")) &&
         (ops.contains("LayerNormalization") || ops.contains("ReduceMean"));
}

/// DETR's scores compete in a softmax with a last class for "nothing"; its successors give each a sigmoid.
std::optional<Activation> detr_activation(const ModelFacts& facts, const Queries& queries,
                                          const Recipe& recipe) {
  const Tensor& scores = facts.outputs[queries.scores];
  if (recipe.activation) return recipe.activation;
  if (queries.joined() || facts.comes_from(scores, "Sigmoid") || facts.comes_from(scores, "Softmax"))
    return Activation::none;
  if (facts.traits.ops.contains("GridSample")) return Activation::sigmoid;
  const auto columns = static_cast<std::size_t>(scores.shape[2]);
  const bool lacks_one_label =
      recipe.labels.empty()
          ? columns == 92
          : columns > 1 && labels_fit(recipe.labels, columns - 1) && !labels_fit(recipe.labels, columns);
  if (lacks_one_label && has_detr_attention(facts)) return Activation::softmax;

  // In a grey picture, a softmax's queries choose "nothing" and a sigmoid's logits are all negative.
  const QuerySurvey survey = lists::survey_of(facts.probe(), queries);
  if (survey.queries > 0 && survey.improper == 0) return Activation::none;
  if (lacks_one_label || survey.most(survey.nothing)) return Activation::softmax;
  return survey.most(survey.negative) ? std::optional(Activation::sigmoid) : std::nullopt;
}

bool has_detr_nothing_class(const ModelFacts& facts, const Queries& queries, Activation activation) {
  const Tensor& scores = facts.outputs[queries.scores];
  if (activation == Activation::softmax || facts.comes_from(scores, "Softmax")) return true;
  return activation == Activation::none && !queries.joined() && !facts.comes_from(scores, "Sigmoid") &&
         lists::survey_of(facts.probe(), queries).are_softmaxed();
}

/// Whether the probe bears the queries out. It may leave a doubt.
bool detr_values_agree(const ModelFacts& facts, const Queries& queries, Match& match) {
  const QuerySurvey survey = lists::survey_of(facts.probe(), queries);
  const std::int64_t rows = lists::rows_in(facts.outputs[queries.boxes]);
  if (rows < 2 || survey.stray > 0 || !survey.most(survey.framed) || !survey.is_spread) return false;
  const bool are_probabilities = survey.improper == 0;
  const bool has_attention = has_detr_attention(facts);
  if (queries.joined() && !are_probabilities) return false;
  // An SSD's softmax has the background first.
  if (!queries.joined() && survey.are_softmaxed() && !survey.most(survey.nothing)) return false;
  if (survey.reversed * 10 <= survey.queries) {
    if (queries.joined() || (are_probabilities && !has_attention)) return false;
    if (!has_attention) lists::cast_doubt(match, "its boxes could as well be corners");
  }
  if (has_attention || !are_probabilities || (!queries.joined() && survey.are_softmaxed())) return true;
  if (!queries.joined()) lists::cast_doubt(match, "nothing shows that its boxes need no NMS");
  if (survey.confident * 2 > rows)
    lists::cast_doubt(match, "most of its rows would be objects in an empty picture");
  return true;
}

/// What follows from the activation.
void complete_detr(const ModelFacts& facts, const Recipe& stated, const Queries& queries,
                   Activation activation, Match& match) {
  const bool has_nothing_class = has_detr_nothing_class(facts, queries, activation);
  match.classes =
      facts.outputs[queries.scores].shape[2] - (queries.joined() ? 4 : 0) - (has_nothing_class ? 1 : 0);
  if (match.classes == 0)
    fail_usage("a softmax needs two scores or more, and it gives one; use --activation sigmoid");
  if (queries.joined() && match.classes == 2) match.classes = facts.exported_classes();

  // DETR and RF-DETR take ImageNet's normalisation; RT-DETR and D-FINE take none. Of a compiled RF-DETR, only
  // the name of its boxes tells.
  const bool normalises = has_nothing_class || facts.traits.embeds_patches || match.classes == 91 ||
                          lists::has_side_input(facts, lists::SideInput::mask) ||
                          (!has_detr_attention(facts) && facts.outputs[queries.boxes].name == "dets");
  lists::assume_input(
      normalises ? lists::imagenet_input(Resize::stretch) : lists::unit_input(Resize::stretch),
      "has a DETR head", stated, match);
  if (facts.metadata.from_ultralytics) match.assumptions.clear();
  match.defaults.antialias = !facts.metadata.from_ultralytics;
  match.defaults.activation = activation;
  if (has_nothing_class) match.defaults.conf = 0.5F;
  match.make = [=, classes = match.classes](const Recipe& recipe) {
    return lists::query_decoder(queries, activation, has_nothing_class, Selection(recipe, classes));
  };
}

bool confirm_detr(const ModelFacts& facts, const Recipe& stated, const std::vector<Queries>& ways,
                  Match& match) {
  const Queries queries = likeliest_detr_queries(facts, ways);
  const bool is_shown = stated.head == Head::detr || match.clue == Clue::graph;
  if (!is_shown && !detr_values_agree(facts, queries, match)) return false;
  const std::optional<Activation> activation = detr_activation(facts, queries, stated);
  if (!activation) {
    if (!is_shown && !has_detr_attention(facts))
      lists::cast_doubt(match, "its scores are no DETR's in an empty picture, so give --activation too");
    match.make = [](const Recipe& /*recipe*/) -> Decoder {
      fail(
          "it is a DETR, but its scores could be read in two ways; choose with --activation softmax, sigmoid "
          "or none");
    };
    return true;
  }
  complete_detr(facts, stated, queries, *activation, match);
  if (facts.outputs.size() > 2) {
    const std::string others =
        fmt::format("{} of its {} outputs", facts.outputs.size() - 2, facts.outputs.size());
    lists::cast_doubt(match, "that would leave out " + others);
    match.assumptions.push_back("is read without " + others);
  }
  return true;
}

std::vector<Match> match_detr_queries(const ModelFacts& facts, const Recipe& stated) {
  const std::vector<Queries> ways = detr_queries_in(facts.outputs);
  if (ways.empty()) return {};
  const Tensor& boxes = facts.outputs[ways[0].boxes];
  const bool has_attention = has_detr_attention(facts);
  if (stated.head != Head::detr) {
    // A box is not part of a softmax, and cells need NMS.
    if (facts.comes_from(boxes, "Softmax") || boxes.shape[1] > 2000 ||
        (!has_attention && lists::is_dense(boxes.shape[1], facts.size))) {
      return {};
    }
    // YOLO26 is spared the probe.
    if (facts.metadata.from_ultralytics && facts.traits.ops.contains("TopK") && !has_attention) return {};
  }
  const bool graph_agrees = has_attention && ways.size() == 1 && !ways[0].joined() &&
                            facts.comes_from(boxes, "Sigmoid") &&
                            !lists::is_dense(boxes.shape[1], facts.size);
  const Clue clue = facts.outputs.size() > 2    ? Clue::shape
                    : stated.head == Head::detr ? Clue::metadata
                    : graph_agrees              ? Clue::graph
                                                : Clue::values;
  Match match = detector_match(clue, Head::detr, {}, stated);
  match.confirm = std::bind_front(confirm_detr, std::cref(facts), std::cref(stated), ways);
  return {match};
}

/// RT-DETR, D-FINE and DEIM with their post-processing: labels, corners and scores.
bool examine_detr_list(const ModelFacts& facts, const Recipe& stated, const lists::Findings& findings,
                       Match& match) {
  if (!findings.is_named && !lists::is_detr_list(facts, findings.columns())) return false;
  lists::assume_input(facts.traits.embeds_patches ? lists::imagenet_input(Resize::stretch)
                                                  : lists::unit_input(Resize::stretch),
                      "lists a DETR's detections", stated, match);
  return true;
}

}  // namespace

std::vector<Match> match_detr(const ModelFacts& facts, const Recipe& stated) {
  if (!may_find_objects(facts, stated)) return {};
  lists::ListForm form{lists::separate_columns(facts.outputs)};
  if (form.ways.empty()) return match_detr_queries(facts, stated);
  return lists::list_match(facts, stated, Head::detr, std::move(form),
                           std::bind_front(examine_detr_list, std::cref(facts), std::cref(stated)));
}

}  // namespace inferry::families
