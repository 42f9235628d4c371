#include "graph/ops/registry.h"

#include <algorithm>
#include <set>

#include "core/error.h"
#include "core/text.h"
#include "graph/ops/kernel.h"
#include "graph/ops/record.h"

namespace inferry::graph {
namespace {

void check(const inferry_op& op) {
  if (op.name == nullptr || *op.name == '\0') fail("its op needs a name");
  if (op.cpu == nullptr) fail("its op \"{}\" lacks the callback `cpu`; add it", op.name);
  if (op.min_inputs == 0 || op.max_inputs < op.min_inputs || op.outputs == 0) {
    fail("its op \"{}\" needs at least one input and one output, and max_inputs of at least min_inputs",
         op.name);
  }
  constexpr unsigned known =
      INFERRY_TYPE_BIT(INFERRY_FLOAT32) | INFERRY_TYPE_BIT(INFERRY_FLOAT16) | INFERRY_TYPE_BIT(INFERRY_INT8);
  if (op.types == 0 || (op.types & ~known) != 0)
    fail("the types of its op \"{}\" must be among float32, float16 and int8", op.name);
  for (const inferry_attribute& attribute : std::span(op.attributes, op.attribute_count)) {
    if (attribute.name == nullptr || attribute.kind < INFERRY_INT || attribute.kind > INFERRY_FLOATS) {
      fail("each attribute of its op \"{}\" needs a name and a kind", op.name);
    }
  }
}

/// Loaded only for a model that has custom nodes.
const std::vector<const inferry_op*>& bundled() {
  static const auto& ops =
      *new std::vector(Module(module_folder() / "bundled-ops.so").tables<inferry_op>(INFERRY_OP));
  return ops;
}

}  // namespace

OpRegistry::OpRegistry(const std::vector<inferry_interface>& own, const Plugins& plugins) {
  for (const inferry_interface& interface : own) {
    if (interface.id == nullptr || interface.table == nullptr ||
        interface.id != std::string_view(INFERRY_OP)) {
      fail_usage("ModelOptions::ops takes only operators; make them with op::define");
    }
    about("the application",
          [&] { check(*given_.emplace_back(read_table(static_cast<const inferry_op*>(interface.table)))); });
  }
  for (const auto& plugin : plugins) {
    about("plugin " + plugin->name(), [&] {
      for (const inferry_op* op : plugin->ops()) check(*given_.emplace_back(op));
    });
  }
}

std::vector<const inferry_op*> OpRegistry::all() const {
  std::vector<const inferry_op*> ops = given_;
  ops.insert(ops.end(), bundled().begin(), bundled().end());
  return ops;
}

const inferry_op* OpRegistry::find(std::string_view name) const {
  const std::vector<const inferry_op*> ops = all();
  auto found = std::ranges::find_if(ops, [&](const inferry_op* op) { return op->name == name; });
  if (found == ops.end())
    found = std::ranges::find_if(
        ops, [&](const inferry_op* op) { return inferry::lower(op->name) == inferry::lower(name); });
  return found == ops.end() ? nullptr : *found;
}

bool OpRegistry::is_given(std::string_view name) const {
  return std::ranges::any_of(given_, [&](const inferry_op* op) { return op->name == name; });
}

std::shared_ptr<const OpKernel> OpRegistry::set_up(const inferry_op& op, const Attributes& attributes,
                                                   std::span<const inferry_tensor> inputs) const {
  const auto node = std::make_shared<OpNode>(op, op.name, attributes, inputs.size(), op.outputs);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    node->inputs[i].type = static_cast<DataType>(inputs[i].type);
    node->inputs[i].shape.assign(inputs[i].shape, inputs[i].shape + inputs[i].rank);
  }
  return std::make_shared<NodeKernel>(node);
}

std::shared_ptr<const OpKernel> OpRegistry::restore(std::string_view record) const {
  return std::make_shared<NodeKernel>(read_record(record, *this));
}

const inferry_op& OpRegistry::require(std::string_view name, std::string_view user) const {
  if (const inferry_op* op = find(name)) return *op;
  std::set<std::string> names;
  for (const inferry_op* op : all()) names.insert(op->name);
  fail(
      "{} needs the op \"{}\", which is not among those registered ({}); load the plugin that has it with "
      "-p, or write it as docs/guides/custom-op.md shows",
      user, name, fmt::join(names, ", "));
}

}  // namespace inferry::graph
