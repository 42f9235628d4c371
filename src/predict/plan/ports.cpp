#include "predict/plan/ports.h"

#include <algorithm>

#include "core/data/tensor.h"
#include "core/error.h"
#include "core/text.h"
#include "families/lists/structure.h"

namespace inferry::predict {
namespace {

using Role = Port::Role;

std::size_t position_of(const std::vector<TensorInfo>& tensors, const std::string& name, std::string_view key,
                        std::string_view kind) {
  const TensorInfo* found = find_named(tensors, name);
  if (found == nullptr)
    fail_usage("{}: it has no {} \"{}\"; {}", key, kind, name, suggest(name, names_of(tensors)));
  return found - tensors.data();
}

bool make_picture(TensorInfo& info, std::optional<Layout> stated) {
  if (info.shape.size() != 4) return false;
  const auto holds_channels = [&](std::size_t axis) {
    return info.shape[axis] == 1 || info.shape[axis] == 3;
  };
  Layout layout = stated.value_or(info.layout);
  if (layout == Layout::any) layout = holds_channels(3) && info.shape[1] != 3 ? Layout::nhwc : Layout::nchw;
  const std::size_t channels = layout == Layout::nhwc ? 3 : 1;
  if (!holds_channels(channels) && info.shape[channels] != dynamic) return false;
  info.layout = layout;
  return true;
}

std::int64_t declared_batch(const std::vector<Port>& ports) {
  auto leading = std::ranges::find(ports, Role::picture, &Port::role);
  if (leading == ports.end()) leading = std::ranges::find(ports, Role::data, &Port::role);
  return leading != ports.end() && leading->info.shape.size() >= 2 ? leading->info.shape[0] : 1;
}

/// A recurrent state is often [layers, batch, width], so its batch is the first axis that could be one.
void find_batch_axes(std::vector<Port>& ports) {
  const std::int64_t batch = declared_batch(ports);
  for (Port& port : ports) {
    const Shape& shape = port.info.shape;
    const auto axis = static_cast<std::size_t>(std::ranges::find(shape, batch) - shape.begin());
    if (shape.size() >= 2 && axis < shape.size() && (axis == 0 || port.role == Role::state))
      port.batch_axis = axis;
  }
}

/// Sources rarely know that a model wants a batch of one, or none.
Tensor with_rank(Tensor tensor, std::size_t rank) {
  while (tensor.shape.size() < rank) {
    tensor.shape.insert(tensor.shape.begin(), 1);
    tensor.strides.insert(tensor.strides.begin(), static_cast<std::int64_t>(tensor.byte_size()));
  }
  while (tensor.shape.size() > rank && tensor.shape[0] == 1) {
    tensor.shape.erase(tensor.shape.begin());
    tensor.strides.erase(tensor.strides.begin());
  }
  return tensor;
}

}  // namespace

std::vector<Port> ports_of(const std::vector<TensorInfo>& inputs, const std::vector<TensorInfo>& outputs,
                           const Recipe& recipe, const graph::Dataflow* dataflow) {
  std::vector<Port> ports;
  ports.reserve(inputs.size());
  for (const TensorInfo& input : inputs) ports.push_back({input});
  for (const auto& [name, values] : recipe.constants)
    ports[position_of(inputs, name, "constants", "input")].role = Role::constant;
  for (const auto& [output, input] : recipe.feedback) {
    Port& port = ports[position_of(inputs, input, "feedback", "input")];
    port.role = Role::state;
    port.state_output = position_of(outputs, output, "feedback", "output");
  }
  for (Port& port : ports) {
    if (port.role != Role::data || recipe.window || !make_picture(port.info, recipe.layout)) continue;
    port.role = Role::picture;
    for (Port& other : ports) {
      if (other.role != Role::data) continue;
      other.side_input = families::lists::side_input_of(other.info, outputs, dataflow);
      if (other.side_input) other.role = Role::constant;
    }
    port.takes_one_item = port.info.shape[0] == dynamic && families::lists::has_flat_rows(outputs, dataflow);
    break;
  }
  find_batch_axes(ports);
  return ports;
}

void fill_presets(std::vector<Port>& ports, const Recipe& recipe, Size size) {
  for (Port& port : ports) {
    if (!port.has_preset()) continue;
    TensorInfo item = port.info;
    std::vector<double> values{0};
    if (recipe.constants.contains(item.name)) {
      values = recipe.constants.at(item.name);
    } else if (port.side_input) {
      values = families::lists::values_for(*port.side_input, size);
      if (item.shape.size() == 3 && item.shape[1] == dynamic)
        item.shape = {item.shape[0], size.height, size.width};
    }
    if (port.batch_axis) item.shape[*port.batch_axis] = 1;
    if (!item.shape.empty() && item.shape.back() == dynamic) item.shape.back() = std::ssize(values);
    std::ranges::replace(item.shape, dynamic, 1);
    port.preset = Tensor::allocate(item);
    if (values.size() != 1 && values.size() != port.preset.element_count()) {
      fail_usage("constants: \"{}\" is {}, so give one number or {}", item.name, describe(item),
                 port.preset.element_count());
    }
    fill(port.preset, values);
  }
}

std::int64_t batch_of(const std::vector<Port>& ports) {
  return std::ranges::any_of(ports, &Port::takes_one_item) ? 1 : declared_batch(ports);
}

const Port* picture_port(const std::vector<Port>& ports) {
  const auto found = std::ranges::find(ports, Role::picture, &Port::role);
  return found == ports.end() ? nullptr : &*found;
}

Size size_of_picture(const TensorInfo& picture) {
  const std::size_t rows = picture.layout == Layout::nhwc ? 1 : 2;
  return {static_cast<int>(picture.shape[rows + 1]), static_cast<int>(picture.shape[rows])};
}

Shape picture_shape(const TensorInfo& picture, std::int64_t batch, Size size) {
  const bool channels_last = picture.layout == Layout::nhwc;
  const std::int64_t channels = picture.shape[channels_last ? 3 : 1] == 1 ? 1 : 3;
  return channels_last ? Shape{batch, size.height, size.width, channels}
                       : Shape{batch, channels, size.height, size.width};
}

std::vector<Tensor> assign_to_ports(const std::vector<Port>& ports, std::span<const Tensor> given,
                                    bool has_picture) {
  std::vector<Tensor> assigned(ports.size());
  const auto names = [&] {
    std::vector<std::string> all;
    for (const Port& port : ports) all.push_back(port.info.name);
    return all;
  };
  const auto is_open = [&](const Port& port) {
    return (port.role == Role::data || (port.role == Role::picture && !has_picture)) &&
           find_named(given, port.info.name) == nullptr;
  };
  for (const Tensor& tensor : given) {
    // np.savez calls an array that it got without a name arr_0.
    const bool is_unnamed = tensor.name.empty() || (given.size() == 1 && tensor.name == "arr_0");
    if (is_unnamed && std::ranges::count_if(ports, is_open) != 1) {
      fail_usage(
          "the model has the inputs {}, so each tensor needs its input's name, as in an .npz file; "
          "a recipe's constants can fill those that never change",
          join(names()));
    }
    const auto port = std::ranges::find_if(
        ports, [&](const Port& any) { return is_unnamed ? is_open(any) : any.info.name == tensor.name; });
    if (port == ports.end())
      fail_usage("the model has no input \"{}\"; {}", tensor.name, suggest(tensor.name, names()));
    if (tensor.data == nullptr || !is_static(tensor.shape) || tensor.strides.size() != tensor.shape.size()) {
      fail_usage("the tensor for \"{}\" has no data; make it with Tensor::wrap or Tensor::allocate",
                 port->info.name);
    }
    assigned[port - ports.begin()] = with_rank(tensor, port->info.shape.size());
  }
  return assigned;
}

}  // namespace inferry::predict
