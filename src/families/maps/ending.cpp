#include "families/maps/ending.h"

#include <unordered_set>

namespace inferry::families::maps {
namespace {

using graph::Operation;

bool is_resize(const Operation& operation) { return operation.op == "Resize" || operation.op == "Upsample"; }

/// Of an operation with one constant among two inputs: the other input, and that constant.
std::pair<const Operation*, const Operation*> operands_of(const Operation& operation) {
  if (operation.inputs.size() != 2) return {};
  const Operation& first = operation.input(0).source();
  const Operation& second = operation.input(1).source();
  if (second.op == "Constant") return {&first, &second};
  if (first.op == "Constant" && operation.op != "Div") return {&second, &first};
  return {};
}

/// Goes back through resizing, and through multiplication by a number.
const Operation& before_scaling(const Operation& last, Ending& ending) {
  for (const Operation* at = &last.source();;) {
    const auto [operand, constant] = operands_of(*at);
    if (is_resize(*at)) {
      ending.is_resized = true;
      at = &at->input(0).source();
    } else if ((at->op == "Mul" || at->op == "Div") && constant != nullptr && constant->numbers.size() == 1) {
      ending.gain *= at->op == "Mul" ? constant->numbers[0] : 1 / constant->numbers[0];
      at = operand;
    } else {
      return *at;
    }
  }
}

Ending::Kind kind_of(const Operation& operation) {
  using enum Ending::Kind;
  const std::string& op = operation.op;
  if (operation.inputs.empty()) return op == "Constant" ? unknown : other;
  if (op == "Relu" || op == "Softplus") return rectifier;
  if (op == "Sigmoid" || op == "QLinearSigmoid") return sigmoid;
  if (op == "Softmax" || op == "LogSoftmax" || op == "QLinearSoftmax") return softmax;
  return op == "ArgMax" ? argmax : other;
}

/// Goes back through activations, resizing, a bias and a batch norm.
const Operation* layer_before(const Operation& last) {
  for (const Operation* at = &last.source(); at != nullptr && !at->inputs.empty();) {
    if (at->has_weights()) return at;
    if (is_resize(*at) || at->op == "BatchNormalization" || kind_of(*at) != Ending::Kind::other) {
      at = &at->input(0).source();
    } else {
      at = at->op == "Add" ? operands_of(*at).first : nullptr;
    }
  }
  return nullptr;
}

/// Whether nothing but a bias, a batch norm or resizing follows the layer.
bool is_linear(const Operation& last) {
  return std::ranges::all_of(last.tail(), [](const Operation* each) {
    return each->inputs.empty() || kind_of(*each) == Ending::Kind::other;
  });
}

/// How many channels a convolution takes and makes.
std::pair<std::int64_t, std::int64_t> widths_of(const Operation* layer) {
  if (layer == nullptr) return {};
  const Shape& shape = layer->input(layer->op == "QLinearConv" ? 3 : 1).source().shape;
  if (shape.size() != 4) return {};
  return layer->op == "ConvTranspose" ? std::pair{shape[0], shape[1]} : std::pair{shape[1], shape[0]};
}

std::size_t layers_before(const Operation* last) {
  std::unordered_set<const Operation*> seen;
  for (std::vector<const Operation*> open{last}; !open.empty();) {
    const Operation* at = open.back();
    open.pop_back();
    if (at != nullptr && seen.insert(at).second)
      open.insert(open.end(), at->inputs.begin(), at->inputs.end());
  }
  return static_cast<std::size_t>(std::ranges::count_if(seen, &Operation::has_weights));
}

}  // namespace

std::int64_t Ending::channels() const { return widths_of(layer).second; }

bool Ending::narrows() const {
  const auto [takes, makes] = widths_of(layer);
  return makes < takes;
}

bool Ending::is_transposed_twice() const {
  if (layer == nullptr || layer->op != "ConvTranspose") return false;
  const Operation* before = layer_before(layer->input(0));
  return before != nullptr && before->op == "ConvTranspose";
}

Ending ending_of(const ModelFacts& facts, const TensorInfo& output) {
  Ending ending;
  const Operation* last = facts.operation_of(output);
  if (last == nullptr) return ending;
  const Operation& activation = before_scaling(*last, ending);
  ending.kind = kind_of(activation);
  ending.layer = layer_before(activation);
  if (ending.kind == Ending::Kind::other && ending.layer != nullptr && is_linear(activation))
    ending.kind = Ending::Kind::linear;
  return ending;
}

bool has_decoder(const ModelFacts& facts) {
  return std::ranges::any_of(std::array{"ConvTranspose", "MaxUnpool", "Resize", "Upsample"},
                             [&](const char* op) { return facts.traits.ops.contains(op); });
}

std::size_t main_output(const ModelFacts& facts) {
  std::vector<std::size_t> counts;
  counts.reserve(facts.outputs.size());
  for (const Tensor& output : facts.outputs) counts.push_back(layers_before(facts.operation_of(output)));
  return static_cast<std::size_t>(std::ranges::max_element(counts) - counts.begin());
}

}  // namespace inferry::families::maps
