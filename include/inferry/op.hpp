// Operators as C++ classes. It is all inline on top of op.h; an exception is a failure with its message.
#pragma once

#include <algorithm>

#include "inferry/attributes.h"
#include "inferry/op.h"
#include "inferry/plugin.hpp"

namespace inferry::op {

namespace detail {

/// It borrows both.
inline inferry_attribute to_c(const std::string& name, const Attribute& value) {
  inferry_attribute view{name.c_str(),           static_cast<int>(value.index()), 0,      1,
                         std::get_if<0>(&value), std::get_if<1>(&value),          nullptr};
  if (const auto* text = std::get_if<2>(&value)) view.text = text->c_str();
  if (const auto* ints = std::get_if<3>(&value))
    view = {view.name, view.kind, 0, ints->size(), ints->data(), nullptr, nullptr};
  if (const auto* floats = std::get_if<4>(&value))
    view = {view.name, view.kind, 0, floats->size(), nullptr, floats->data(), nullptr};
  return view;
}

inline std::vector<inferry_attribute> to_c(const Attributes& attributes) {
  std::vector<inferry_attribute> views;
  for (const auto& [name, value] : attributes) views.push_back(to_c(name, value));
  return views;
}

}  // namespace detail

/// See `inferry_node`.
class Node {
 public:
  explicit Node(const inferry_node* node) : node_(node) {}

  std::int64_t integer(std::string_view name) const { return *attribute(name, INFERRY_INT).ints; }
  float real(std::string_view name) const {
    return static_cast<float>(*attribute(name, INFERRY_FLOAT).floats);
  }
  std::string_view text(std::string_view name) const { return attribute(name, INFERRY_STRING).text; }
  std::span<const std::int64_t> integers(std::string_view name) const {
    const inferry_attribute& found = attribute(name, INFERRY_INTS);
    return {found.ints, found.count};
  }
  std::span<const double> reals(std::string_view name) const {
    const inferry_attribute& found = attribute(name, INFERRY_FLOATS);
    return {found.floats, found.count};
  }

  std::span<const inferry_tensor> inputs() const { return {node_->inputs, node_->input_count}; }
  std::span<const inferry_tensor> outputs() const { return {node_->outputs, node_->output_count}; }

  template <class T = float>
  std::span<const T> input(std::size_t index) const {
    if (index >= node_->input_count) throw std::out_of_range("the node has no such input");
    return plugin::values<const T>(node_->inputs[index]);
  }
  template <class T = float>
  std::span<T> output(std::size_t index = 0) const {
    if (index >= node_->output_count) throw std::out_of_range("the node has no such output");
    return plugin::values<T>(node_->outputs[index]);
  }

  bool on_gpu() const { return node_->on_gpu != 0; }
  void* workspace() const { return node_->workspace; }
  void* cuda_stream() const { return node_->cuda_stream; }

  /// Calls `body(begin, end)` for blocks that cover `count`, on the runtime's threads. It must not throw.
  template <class Body>
  void parallel_for(std::size_t count, Body body, std::size_t block = 65536) const {
    auto each = [&](std::size_t i) noexcept { body(i * block, std::min(count, (i + 1) * block)); };
    const auto call = [](void* user, std::size_t i) { (*static_cast<decltype(each)*>(user))(i); };
    node_->parallel_for(node_, (count + block - 1) / block, call, &each);
  }

 protected:
  const inferry_node* node_;

 private:
  const inferry_attribute& attribute(std::string_view name, int kind) const {
    for (const inferry_attribute& found : std::span(node_->attributes, node_->attribute_count)) {
      if (found.name == name && found.kind == kind) return found;
    }
    throw std::logic_error("it reads \"" + std::string(name) +
                           "\", but declares no attribute of that name and type");
  }
};

/// The length of an axis, which may not be known yet. Compute with it as with a number.
class Dim {
 public:
  Dim(std::int64_t value) : dim_{value, 0} {}  // Implicit, so that numbers mix in.
  Dim(const inferry_node* node, inferry_dim dim) : node_(node), dim_(dim) {}

  /// False only if both are known and differ.
  bool may_equal(Dim other) const {
    return dim_.symbol != 0 || other.dim_.symbol != 0 || dim_.value == other.dim_.value;
  }

  friend Dim operator+(Dim a, Dim b) { return combine(INFERRY_ADD, a, b); }
  friend Dim operator-(Dim a, Dim b) { return combine(INFERRY_SUBTRACT, a, b); }
  friend Dim operator*(Dim a, Dim b) { return combine(INFERRY_MULTIPLY, a, b); }
  friend Dim operator/(Dim a, Dim b) { return combine(INFERRY_FLOOR_DIVIDE, a, b); }
  friend Dim min(Dim a, Dim b) { return combine(INFERRY_MIN, a, b); }
  friend Dim max(Dim a, Dim b) { return combine(INFERRY_MAX, a, b); }

 private:
  friend class Shapes;
  static Dim combine(int operation, Dim a, Dim b) {
    const inferry_node* node = a.node_ != nullptr ? a.node_ : b.node_;
    if (node == nullptr) throw std::logic_error("compute with plain numbers before making them a Dim");
    return {node, node->combine(node, operation, a.dim_, b.dim_)};
  }

  const inferry_node* node_ = nullptr;
  inferry_dim dim_;
};

/// What a shape rule works on. Outputs that it does not set are like the first input.
class Shapes : public Node {
 public:
  Shapes(const inferry_node* node, const inferry_shape* in, inferry_shape* out)
      : Node(node), in_(in), out_(out) {}

  std::size_t rank(std::size_t input) const { return input < node_->input_count ? in_[input].rank : 0; }
  Dim dim(std::size_t input, std::size_t axis) const {
    require(axis < rank(input), "an input has too few axes");
    return {node_, in_[input].dims[axis]};
  }

  void set(std::size_t output, std::initializer_list<Dim> dims) const {
    require(output < node_->output_count && dims.size() <= INFERRY_MAX_RANK,
            "there is no such output, or it has too many axes");
    out_[output].rank = 0;
    for (const Dim& each : dims) out_[output].dims[out_[output].rank++] = each.dim_;
  }

  static void require(bool holds, const char* otherwise) {
    if (!holds) throw std::runtime_error(otherwise);
  }

 private:
  const inferry_shape* in_;
  inferry_shape* out_;
};

/// The name of a tensor in a lowering.
using Value = const char*;

class Lowering : public Node {
 public:
  using Node::Node;

  std::int64_t opset() const { return node_->opset; }
  Value value(std::size_t input) const { return input < node_->input_count ? node_->inputs[input].name : ""; }

  Value add(const char* type, const std::vector<Value>& reads, const Attributes& attributes = {}) const {
    const auto views = detail::to_c(attributes);
    return node_->add_node(node_, type, reads.data(), reads.size(), views.data(), views.size());
  }

  Value constant(const Attribute& numbers) const {
    const std::string name;
    const inferry_attribute view = detail::to_c(name, numbers);
    return node_->add_constant(node_, &view);
  }

  /// Its bounds were attributes before opset 11.
  Value clip(Value x, double low, double high) const {
    return opset() < 11 ? add("Clip", {x}, {{"min", low}, {"max", high}})
                        : add("Clip", {x, constant(low), constant(high)});
  }
};

struct Signature {
  const char* name;
  unsigned version = 1;
  unsigned inputs = 1;  ///< Weights included.
  unsigned optional_inputs = 0;
  unsigned outputs = 1;
  Attributes attributes{};              ///< With their defaults, whose types they have.
  std::vector<std::string> required{};  ///< Those whose default only shows the type.
  std::vector<DataType> types{DataType::float32};
};

/// The table for a class that has `void cpu(const Node&) const`, and may have:
///   a constructor from `const Node&`, which sees the weights, and a destructor;
///   `static void shape(const Shapes&)`;
///   `std::size_t workspace(const Node&) const`;
///   `void cuda(const Node&) const`;
///   `static Value lower(const Lowering&)`, or a vector of them; null or empty if there is no way.
/// Put it into `INFERRY_PLUGIN`, or into `ModelOptions::ops`. It is never freed, so make it once.
template <class T>
inferry_interface define(Signature signature) {
  using plugin::detail::guarded;
  struct Kept {
    inferry_op table;
    Signature signature;
    std::vector<inferry_attribute> attributes;
  };
  auto* kept = new Kept{{}, std::move(signature), {}};
  const Signature& is = kept->signature;
  kept->attributes = detail::to_c(is.attributes);
  for (inferry_attribute& attribute : kept->attributes)
    attribute.required = std::ranges::count(is.required, attribute.name) > 0 ? 1 : 0;

  inferry_op& op = kept->table;
  op.struct_size = sizeof(op);
  op.version = is.version;
  op.name = is.name;
  op.attributes = kept->attributes.data();
  op.attribute_count = kept->attributes.size();
  op.min_inputs = is.inputs;
  op.max_inputs = is.inputs + is.optional_inputs;
  op.outputs = is.outputs;
  for (const DataType type : is.types) op.types |= INFERRY_TYPE_BIT(static_cast<unsigned>(type));

  op.create = [](const inferry_node* node, void** state) {
    return guarded(node, [&] {
      if constexpr (std::is_constructible_v<T, Node> && !std::is_aggregate_v<T>) {
        *state = new T(Node(node));
      } else {
        *state = new T{};
      }
    });
  };
  op.destroy = [](void* state) { delete static_cast<T*>(state); };
  op.cpu = [](const inferry_node* node, const void* state) {
    return guarded(node, [&] { static_cast<const T*>(state)->cpu(Node(node)); });
  };
  if constexpr (requires { &T::cuda; }) {
    op.cuda = [](const inferry_node* node, const void* state) {
      return guarded(node, [&] { static_cast<const T*>(state)->cuda(Node(node)); });
    };
  }
  if constexpr (requires { &T::workspace; }) {
    op.workspace = [](const inferry_node* node, const void* state) {
      std::size_t bytes = 0;
      guarded(node, [&] { bytes = static_cast<const T*>(state)->workspace(Node(node)); });
      return bytes;
    };
  }
  if constexpr (requires { &T::shape; }) {
    op.shape = [](const inferry_node* node, const inferry_shape* in, inferry_shape* out) {
      return guarded(node, [&] { T::shape(Shapes(node, in, out)); });
    };
  }
  if constexpr (requires { &T::lower; }) {
    op.lower = [](const inferry_node* node, const char** outputs) {
      return guarded(node, [&]() -> int {
        const std::vector<Value> values{T::lower(Lowering(node))};
        std::copy_n(values.begin(), std::min(values.size(), node->output_count), outputs);
        return values.empty() || values[0] == nullptr ? INFERRY_END : INFERRY_OK;
      });
    };
  }
  return {INFERRY_OP, &kept->table};
}

}  // namespace inferry::op
