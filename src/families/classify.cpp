// Classifiers, which give one vector of scores.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "config/recipe_keys.h"
#include "core/error.h"
#include "families/decoding/object_parts.h"
#include "families/decoding/selection.h"
#include "families/text/writing.h"
#include "families/vectors/vector_output.h"

namespace inferry::families {
namespace {

/// Fewer numbers are no embedding and no landmarks.
constexpr std::size_t few_classes = 8;

bool ends_in_any(const ModelFacts& facts, const Tensor& output, std::initializer_list<std::string_view> ops) {
  return std::ranges::any_of(ops, [&](std::string_view op) { return facts.comes_from(output, op); });
}

/// As networks for lines of text have. Those are not fed as photos are.
bool has_uneven_strides(const ModelFacts& facts) {
  return facts.traits.dataflow &&
         std::ranges::any_of(facts.traits.dataflow->operations(), [](const graph::Operation& one) {
           const auto strides = one.attributes.find("strides");
           return one.has_weights() && strides != one.attributes.end() &&
                  strides->second.front() != strides->second.back();
         });
}

/// The 68, 98 or 106 points of a face, or InsightFace's 1103 in space, from -1 to 1 across the picture.
bool may_be_centred_landmarks(const std::vector<float>& values) {
  return std::ranges::count(std::array<std::size_t, 4>{136, 196, 212, 3309}, values.size()) > 0 &&
         std::ranges::all_of(values, [](float value) { return std::abs(value) < 1.5F; });
}

/// A point or a box in the input's pixels, or a box in fractions. Logits lie on both sides of zero.
bool is_point_or_box(const std::vector<float>& values, Size size) {
  const auto [least, most] = std::ranges::minmax(values);
  if (least < 0) return false;
  if (most > 30) {
    const bool is_within =
        values.size() >= 4 || most <= static_cast<float>(std::max(size.width, size.height));
    return is_within && std::ranges::count_if(values, [](float value) { return value > 8; }) >= 2;
  }
  if (values.size() != 4 || most > 1) return false;
  const auto lies_in_picture = [](const Box& box) {
    return std::min(box.x1, box.y1) >= 0 && std::max(box.x2, box.y2) <= 1 &&
           std::min(box.x2 - box.x1, box.y2 - box.y1) > 0.15F;
  };
  return lies_in_picture({values[0], values[1], values[2], values[3]}) ||
         lies_in_picture(from_centre(values[0], values[1], values[2], values[3]));
}

/// A few logits may be such by chance, but not also for a second picture.
bool may_be_coordinates(const ModelFacts& facts, const std::vector<float>& values) {
  if (values.size() >= few_classes) return std::ranges::min(values) >= 0;
  if (values.size() == 3 || !is_point_or_box(values, facts.size)) return false;
  const std::vector<Tensor> other = facts.probe_with(facts.size, [](float x, float y, int channel) {
    return std::sin(9 * x + 14 * y + static_cast<float>(channel));
  });
  return other.empty() || is_point_or_box(other[0].to_floats(), facts.size);
}

/// Where no softmax shows it, a vector may as well be an embedding, or coordinates.
bool confirm_scores(const ModelFacts& facts, bool is_linear, Match& match) {
  const Tensor& output = facts.outputs[0];
  const std::vector<float> values = facts.probe()[0].to_floats();
  if (are_probabilities(values)) return true;
  if (is_usual_width(values.size())) {
    match.doubt = fmt::format("{} numbers without a softmax are more often an embedding", values.size());
  } else if (!is_linear && !facts.origins(output).empty()) {
    match.doubt = "they neither come from a last layer of weights nor add up to 1";
  } else if (facts.origins(output).size() > 1) {
    match.doubt =
        fmt::format("they are joined from {} layers, so they may be separate heads, such as age and gender",
                    facts.origins(output).size());
  } else if (!facts.comes_from(output, "GlobalAveragePool") && may_be_coordinates(facts, values)) {
    match.doubt = "none is negative, as some logits would be, so they may be coordinates";
  } else if (may_be_centred_landmarks(values)) {
    match.doubt = "they are as many as a face's landmarks have, and as small, so they may be coordinates";
  }
  if (!match.doubt.empty()) match.clue = Clue::shape;
  return true;
}

void weigh_scores(const ModelFacts& facts, const Recipe& stated, const Tensor& output, Match& match) {
  if (stated.task == TaskKind::classify) {
    match.clue = has_uneven_strides(facts) ? Clue::values : Clue::metadata;
    return;
  }
  const bool is_activated = ends_in_any(facts, output, {"LogSoftmax", "Sigmoid", "Softmax"});
  const bool is_linear =
      ends_in_any(facts, output,
                  {"Add", "Conv", "ConvInteger", "Gemm", "GlobalAveragePool", "MatMul", "MatMulInteger",
                   "QGemm", "QLinearAdd", "QLinearConv", "QLinearMatMul"});
  const bool is_labelled = labels_fit(stated.labels, match.classes);
  match.clue = is_activated || is_linear || is_labelled ? Clue::graph : Clue::values;
  if (has_uneven_strides(facts)) match.clue = Clue::values;
  if (match.classes < few_classes && !is_labelled && !ends_in_any(facts, output, {"LogSoftmax", "Softmax"})) {
    match.output_assumptions.push_back(
        fmt::format("does not show that its {} numbers are class scores; if they are measurements, such as a "
                    "box or angles, use --task raw",
                    match.classes));
  }
  // A probe could show nothing against three, which are no points, or against as many as ImageNet has.
  const bool is_usual_count = match.classes == 3 || match.classes == 1000 || match.classes == 1001;
  const bool is_one_layer = is_linear && facts.origins(output).size() == 1;
  if (!is_activated && !is_labelled && !(is_one_layer && is_usual_count))
    match.confirm = [&facts, is_linear](Match& self) { return confirm_scores(facts, is_linear, self); };
}

void settle_activation(const ModelFacts& facts, const Recipe& stated, const Tensor& output, Match& match) {
  const bool is_single = match.classes == 1;
  if (ends_in_any(facts, output, {"Sigmoid", "Softmax"})) {
    match.defaults.activation = Activation::none;
    return;
  }
  if (is_single || (!facts.origins(output).empty() && !facts.comes_from(output, "Constant")))
    match.defaults.activation = is_single ? Activation::sigmoid : Activation::softmax;
  if (stated.activation || facts.comes_from(output, "LogSoftmax")) return;
  match.output_assumptions.push_back(fmt::format(
      "is taken to give logits, which get a {}{}; --activation changes that",
      is_single ? "sigmoid" : "softmax", match.defaults.activation ? "" : " unless they add up to 1"));
}

void apply_softmax(std::vector<float>& scores) {
  const float greatest = std::ranges::max(scores);
  for (float& score : scores) score = std::exp(score - greatest);
  const float total = std::reduce(scores.begin(), scores.end());
  for (float& score : scores) score /= total;
}

struct ClassDecoder {
  std::size_t position;
  std::optional<Activation> activation;
  std::size_t top_k;
  Selection selection;

  void operator()(std::span<const Tensor> outputs, const ImageTransform& /*transform*/,
                  Result& result) const {
    if (!is_vector(outputs[position]))
      fail("it gave {}, which is not one score a class; use --task raw", describe(outputs[position]));
    std::vector<float> scores = outputs[position].to_floats();
    if (activation == Activation::sigmoid) std::ranges::transform(scores, scores.begin(), sigmoid);
    if (activation ? activation == Activation::softmax : !are_probabilities(scores)) apply_softmax(scores);

    std::vector<int> order;
    for (int i = 0; i < std::ssize(scores); ++i) {
      if (selection.wants(scores[i], i)) order.push_back(i);
    }
    const auto end = order.begin() + static_cast<std::ptrdiff_t>(std::min(top_k, order.size()));
    std::partial_sort(order.begin(), end, order.end(),
                      [&](int a, int b) { return std::tie(scores[b], a) < std::tie(scores[a], b); });
    for (auto i = order.begin(); i != end; ++i)
      result.classes.push_back({selection.label(*i), *i, scores[*i]});
  }
};

void add_picture_keys(const ModelFacts& facts, const Recipe& stated, Match& match) {
  const bool grey = std::ranges::any_of(facts.inputs, [](const TensorInfo& input) {
    return input.shape.size() == 4 && input.shape[input.layout == Layout::nhwc ? 3 : 1] == 1;
  });
  if (stated.std && !stated.resize && !grey)
    match.assumptions.emplace_back("is read as a classifier, and gets a centre crop; --resize changes that");
  if (!stated.std) {
    match.assumptions.push_back(
        fmt::format("is read as a classifier, and gets {}; --resize, --mean and --std change that",
                    grey ? "a stretched grey picture from 0 to 1"
                         : "a centre crop in RGB with ImageNet's mean and deviation"));
  }
  tell_of_colour_order(facts, stated, match);
  match.keeps_height = text::is_line(facts.size);
  fill_from(match.defaults, {.resize = grey ? Resize::stretch : Resize::crop, .antialias = true});
  fill_from(match.defaults, grey ? unit_range() : imagenet_range());
  if (stated.resize.value_or(*match.defaults.resize) == Resize::crop) match.defaults.crop = 0.875F;
}

}  // namespace

std::vector<Match> match_classify(const ModelFacts& facts, const Recipe& stated) {
  const bool is_stated = stated.task == TaskKind::classify;
  const std::optional<std::size_t> position = find_vector(facts, is_stated);
  if (!position) return {};
  const Tensor& output = facts.outputs[*position];
  const std::size_t classes = output.element_count();
  if (!is_stated) {
    if (output.shape == Shape{1, 1, 6 + parts_of(facts, stated, {}).channels})
      return {};  // It is a list of one detection.
    const bool are_features = !stated.outputs.empty() || ends_as_embedder(facts, output);
    if (are_features && !labels_fit(stated.labels, classes)) return {};
  }

  Match match{.defaults = {.task = TaskKind::classify, .top_k = 5}, .classes = classes};
  weigh_scores(facts, stated, output, match);
  if (facts.size != Size{}) add_picture_keys(facts, stated, match);
  settle_activation(facts, stated, output, match);
  tell_of_other_outputs(facts, *position, match);
  match.make = [position, classes](const Recipe& recipe) {
    return ClassDecoder{*position, recipe.activation, static_cast<std::size_t>(*recipe.top_k),
                        Selection(recipe, classes)};
  };
  return {match};
}

}  // namespace inferry::families
