#include "families/lists/match.h"

#include <algorithm>

#include "config/recipe_keys.h"
#include "core/error.h"
#include "core/text.h"
#include "families/lists/structure.h"

namespace inferry::families::lists {
namespace {

/// No single layer gives boxes, scores and classes, so such a model is spared the probe.
bool comes_from_one_layer(const ModelFacts& facts, const Columns& columns) {
  return std::ranges::any_of(std::array{"Conv", "Gemm", "MatMul", "Sigmoid", "Softmax"}, [&](const char* op) {
    return facts.comes_from(facts.outputs[columns.classes.output], op);
  });
}

/// A bar of each colour on black, for a model that finds nothing in grey.
std::vector<Tensor> outputs_for_bars(const ModelFacts& facts) {
  const bool takes_pixels = facts.picture && !is_float(facts.picture->type) && !facts.picture->quantization;
  const float bright = !takes_pixels ? 1.0F : facts.picture->type == DataType::int8 ? 127.0F : 255.0F;
  return facts.probe_with(facts.size, [bright](float x, float y, int channel) {
    const float middle = 0.2F + 0.3F * static_cast<float>(channel);
    return std::abs(x - middle) < 0.1F && std::abs(y - 0.5F) < 0.25F ? bright : 0.0F;
  });
}

/// Narrows the ways down by the probe. Returns whether the graph bears them out where that is blank.
bool look_at_values(const ModelFacts& facts, Findings& findings) {
  std::vector<Columns>& ways = findings.form.ways;
  findings.survey = keep_best(ways, facts.probe(), findings.form.numbers);
  if (findings.survey.has_boxes || !findings.survey.fault.empty()) return false;

  const auto is_allowed = [&](const Columns& way) { return graph_allows(facts, way); };
  if (is_selected(facts, ways[0]) && std::ranges::any_of(ways, is_allowed)) {
    std::erase_if(ways, std::not_fn(is_allowed));
    return true;
  }
  if (findings.is_named || !ways[0].reads_all()) return false;
  if (const std::vector<Tensor> outputs = outputs_for_bars(facts); outputs.size() == facts.outputs.size())
    findings.survey = keep_best(ways, outputs, findings.form.numbers);
  return false;
}

std::string what_is_unread(const ModelFacts& facts, const Columns& columns) {
  std::vector<std::string> unread;
  if (columns.unread_channels > 0)
    unread.push_back(fmt::format("the last {} of each row's numbers", columns.unread_channels));
  for (const std::size_t i : columns.unread_outputs)
    unread.push_back("the output of " + format_shape(facts.outputs[i].shape));
  return join(unread, " and ");
}

/// For the head that the user named, so that another family's reading with it still comes first.
void refuse_if_chosen(Match& match, const std::string& cause) {
  cast_doubt(match, cause);
  match.make = [cause](const Recipe& /*recipe*/) -> Decoder { fail("{}", cause); };
}

void set_decoder(const ModelFacts& facts, Findings findings, Match& match) {
  const Columns columns = findings.columns();
  const Survey& survey = findings.survey;
  findings.form.in_pixels = survey.in_pixels;
  if (match.classes == 0) match.classes = facts.exported_classes();
  if (match.classes == 0) match.classes = classes_in_graph(facts, columns);

  const bool is_flat = facts.outputs[columns.boxes.output].shape.size() == 2;
  const std::int64_t batch = facts.picture ? facts.picture->shape[0] : 1;
  match.make = [form = findings.form, classes = match.classes, is_flat, batch](const Recipe& recipe) {
    if (is_flat && batch > 1) {
      fail(
          "it gives one list for a fixed batch of {} pictures; export it with a batch of 1, or a dynamic one",
          batch);
    }
    return list_decoder(form, recipe, classes);
  };
}

bool confirm_list(const ModelFacts& facts, Findings findings, const Examine& examine, Match& match) {
  const bool has_graph_evidence = look_at_values(facts, findings);
  const Survey& survey = findings.survey;
  if (!survey.fault.empty() && !findings.is_named) return false;
  if (survey.is_fault_grave) {
    refuse_if_chosen(match,
                     fmt::format("{}, so its rows are not those of --head {}; leave that out, or check "
                                 "--activation",
                                 survey.fault, to_string(match.defaults.head.value())));
    return true;
  }
  if (!examine(findings, match)) return false;
  const Columns& columns = findings.columns();
  if (findings.form.has_corners && !survey.has_corners) {
    refuse_if_chosen(match, centres_and_their_head(columns, survey.in_pixels));
    return findings.is_named;
  }
  const bool is_ultralytics_list = facts.metadata.from_ultralytics && match.defaults.head == Head::end2end;
  if (!findings.is_named && !survey.has_boxes && !has_graph_evidence && !is_ultralytics_list) {
    // One blank row without a batch is as well a vector of scores.
    const Shape& shape = facts.outputs[columns.boxes.output].shape;
    if (!columns.reads_all() || !graph_allows(facts, columns) || (shape.size() == 2 && shape[0] == 1))
      return false;
    // Only a final list is padded so. In another order than this one, its first row would fail to decode.
    if (match.defaults.head == Head::end2end && columns.is_joined() && shape.size() == 3 && shape[2] == 6) {
      match.assumptions.emplace_back(
          "finds nothing on a probe, so its rows are taken for corners, score and class");
    } else {
      cast_doubt(match, "its rows are blank on a probe, and no NMS or TopK in a graph shows what they hold");
    }
  }
  if (!columns.reads_all()) {
    if (!findings.is_named && !survey.has_boxes) return false;
    const std::string unread = what_is_unread(facts, columns);
    cast_doubt(match, fmt::format("that would leave out {}", unread));
    match.assumptions.push_back(fmt::format("is read without {}", unread));
  }
  set_decoder(facts, std::move(findings), match);
  return true;
}

Clue best_clue(const ModelFacts& facts, const std::vector<Columns>& ways, bool is_named) {
  const auto whole = std::ranges::find_if(ways, &Columns::reads_all);
  if (whole == ways.end()) return Clue::shape;
  if (is_named) return Clue::metadata;
  if (is_selected(facts, *whole) || takes_best_class(facts, *whole)) return Clue::graph;
  return counts_cells(rows_in(facts.outputs[whole->boxes.output]), facts.size) ? Clue::grid : Clue::values;
}

}  // namespace

Numbers numbers_of(const ModelFacts& facts, const Recipe& stated) {
  Numbers numbers{stated.activation == Activation::sigmoid};
  for (const Tensor& output : facts.outputs) {
    // A quantized output has its steps even if it is then given as floats.
    const auto found = facts.traits.steps.find(output.name);
    const float step = found == facts.traits.steps.end() ? 0 : found->second;
    numbers.steps.push_back(output.quantization ? output.quantization->scale : step);
  }
  return numbers;
}

std::vector<Match> list_match(const ModelFacts& facts, const Recipe& stated, Head head, ListForm form,
                              Examine examine) {
  const bool is_named = stated.head == head;
  if (!is_named)
    std::erase_if(form.ways, [&](const Columns& way) { return comes_from_one_layer(facts, way); });
  if (form.ways.empty() || !may_find_objects(facts, stated)) return {};

  form.numbers = numbers_of(facts, stated);
  Match match = detector_match(best_clue(facts, form.ways, is_named), head, form.parts, stated);
  match.confirm = [&facts, findings = Findings{std::move(form), {}, is_named}, examine = std::move(examine)](
                      Match& self) { return confirm_list(facts, findings, examine, self); };
  return {match};
}

void cast_doubt(Match& match, std::string doubt) {
  match.clue = Clue::shape;
  match.doubt = std::move(doubt);
}

}  // namespace inferry::families::lists
