// Embedders, whose one vector is compared with others by its direction.
#include <cmath>
#include <numeric>

#include "config/labels.h"
#include "config/recipe_keys.h"
#include "core/error.h"
#include "families/vectors/vector_output.h"

namespace inferry::families {
namespace {

double euclidean_length(const std::vector<float>& values) {
  const auto square = [](double value) { return value * value; };
  return std::sqrt(std::transform_reduce(values.begin(), values.end(), 0.0, std::plus{}, square));
}

struct EmbeddingDecoder {
  std::size_t position;

  void operator()(std::span<const Tensor> outputs, const ImageTransform& /*transform*/,
                  Result& result) const {
    if (!is_vector(outputs[position]))
      fail("it gave {}, which is not one vector; use --task raw", describe(outputs[position]));
    result.embedding = outputs[position].to_floats();
    const double length = euclidean_length(result.embedding);
    if (!std::isfinite(length) || length == 0)
      fail("its embedding is all zeros or not a number; check --mean and --std, or try another precision");
    for (float& value : result.embedding) value = static_cast<float>(value / length);
  }
};

void add_embedders_picture(const ModelFacts& facts, const Recipe& stated, Match& match) {
  const bool is_for_faces = std::max(facts.size.width, facts.size.height) <= 160;
  if (!stated.std) {
    match.assumptions.push_back(fmt::format(
        "is read as an embedder, and gets a stretched RGB picture {}; --color, --mean and --std change that",
        is_for_faces ? "from -1 to 1, as most for faces do" : "with ImageNet's mean and deviation"));
  }
  tell_of_colour_order(facts, stated, match);
  const Recipe centred{.mean = {{127.5F, 127.5F, 127.5F}}, .std = {{127.5F, 127.5F, 127.5F}}};
  fill_from(match.defaults, is_for_faces ? centred : imagenet_range());
  fill_from(match.defaults, {.resize = Resize::stretch, .antialias = !is_for_faces});
}

}  // namespace

std::vector<Match> match_embed(const ModelFacts& facts, const Recipe& stated) {
  const bool is_stated = stated.task == TaskKind::embed;
  const std::optional<std::size_t> position = find_vector(facts, is_stated);
  if (!position) return {};
  const Tensor& output = facts.outputs[*position];
  // A layer that the user picked is given as it is.
  if (!is_stated && (!stated.outputs.empty() || labels_fit(stated.labels, output.element_count()))) return {};

  const Clue clue = is_stated ? Clue::metadata : ends_as_embedder(facts, output) ? Clue::graph : Clue::values;
  Match match{clue, {.task = TaskKind::embed}};
  if (facts.size != Size{}) add_embedders_picture(facts, stated, match);
  tell_of_other_outputs(facts, *position, match);
  match.make = [position](const Recipe& /*recipe*/) { return EmbeddingDecoder{*position}; };
  if (clue != Clue::values) return {match};
  match.confirm = [&facts](Match& self) {
    const std::vector<float> values = facts.probe()[0].to_floats();
    if (values.size() < 16 || are_probabilities(values)) return false;
    if (std::abs(euclidean_length(values) - 1) < 0.02) return true;
    self.clue = Clue::shape;
    self.doubt = "it is not of unit length";
    return is_usual_width(values.size());
  };
  return {match};
}

}  // namespace inferry::families
