#include "families/vectors/vector_output.h"

#include <fmt/format.h>

#include <numeric>

#include "families/maps/map.h"

namespace inferry::families {
namespace {

/// Goes back through what belongs to a layer's output: a bias, a batch norm and quantization.
const graph::Operation& layer_that_gives(const graph::Operation& value) {
  for (const graph::Operation* at = &value.source();; at = &at->input(0).source()) {
    const bool is_bias = at->op == "Add" && at->input(1).source().op == "Constant";
    if (!is_bias && at->op != "BatchNormalization" && at->op != "DynamicQuantizeLinear") return *at;
  }
}

}  // namespace

bool is_vector(const Tensor& tensor) {
  return std::ranges::count_if(tensor.shape, [](std::int64_t axis) { return axis != 1; }) <= 1 &&
         is_static(tensor.shape) && tensor.element_count() > 0;
}

std::optional<std::size_t> find_vector(const ModelFacts& facts, bool is_stated) {
  const auto found = std::ranges::find_if(facts.outputs, is_vector);
  if (found == facts.outputs.end()) return std::nullopt;
  const bool stands_alone = facts.size != Size{} && facts.outputs.size() == 1 && found->element_count() > 1;
  return is_stated || stands_alone ? std::optional<std::size_t>(found - facts.outputs.begin()) : std::nullopt;
}

bool are_probabilities(const std::vector<float>& values) {
  const float total = std::reduce(values.begin(), values.end());
  // Quantization rounds the tail to 0.
  return std::ranges::min(values) >= 0 && total > 0.8F && total < 1.05F;
}

bool ends_as_embedder(const ModelFacts& facts, const Tensor& output) {
  const graph::Operation* operation = facts.operation_of(output);
  if (operation == nullptr || !is_usual_width(output.element_count())) return false;
  const graph::Operation& last = operation->source();
  const auto is_one_of = [](const graph::Operation& one, std::initializer_list<std::string_view> ops) {
    return std::ranges::count(ops, one.op) > 0;
  };
  // Features as a backbone leaves them, or as a metric loss normalises them.
  if (is_one_of(last, {"AveragePool", "BatchNormalization", "GlobalAveragePool", "GlobalMaxPool",
                       "LayerNormalization", "ReduceMean", "Relu"}))
    return true;
  // MobileFaceNet weighs the face's places with a depthwise convolution, which is then only projected.
  const graph::Operation& projection = layer_that_gives(last);
  const graph::Operation& before = layer_that_gives(projection.input(0));
  const auto groups = before.attributes.find("group");
  return projection.has_weights() && groups != before.attributes.end() && groups->second[0] > 1;
}

void tell_of_colour_order(const ModelFacts& facts, const Recipe& stated, Match& match) {
  const bool takes_pixels = facts.picture && !is_float(facts.picture->type);
  if (takes_pixels && stated.std && !stated.color && maps::picture_channels(facts) == 3)
    match.assumptions.emplace_back(
        "does not tell its order of colours, so it gets RGB; --color changes that");
}

void tell_of_other_outputs(const ModelFacts& facts, std::size_t read, Match& match) {
  if (facts.outputs.size() == 1) return;
  match.assumptions.push_back(
      fmt::format("has {} outputs, of which only \"{}\" is read; --outputs picks another",
                  facts.outputs.size(), facts.outputs[read].name));
}

}  // namespace inferry::families
