// What goes into each of a model's inputs.
#pragma once

#include <optional>

#include "families/lists/side_inputs.h"
#include "inferry/recipe.h"

namespace inferry::predict {

struct Port {
  enum class Role {
    data,  ///< The source or a plugin must give it.
    picture,
    constant,
    state,  ///< An output of the source's previous item; zeros at first.
  };

  TensorInfo info{};
  Role role = Role::data;
  std::optional<std::size_t> batch_axis{};
  Tensor preset{};               ///< One item's value, for a constant or a state.
  std::size_t state_output = 0;  ///< The output that feeds a state.

  std::optional<families::lists::SideInput> side_input{};  ///< What a constant is that no recipe gives.
  bool takes_one_item = false;  ///< Its batch is open, but the outputs would not tell the items apart.

  bool has_preset() const { return role == Role::constant || role == Role::state; }
};

/// Gives each input its role. The picture's `info` gets a layout and a channel count. Without a
/// `dataflow`, the inputs beside a detector's picture are known only by their usual names.
std::vector<Port> ports_of(const std::vector<TensorInfo>& inputs, const std::vector<TensorInfo>& outputs,
                           const Recipe& recipe, const graph::Dataflow* dataflow = nullptr);

/// Gives constants and states their values, for pictures of `size`.
void fill_presets(std::vector<Port>& ports, const Recipe& recipe, Size size);

/// The fixed size of the batch, or `dynamic`.
std::int64_t batch_of(const std::vector<Port>& ports);

const Port* picture_port(const std::vector<Port>& ports);

/// Sides are `dynamic` where the model leaves them open.
Size size_of_picture(const TensorInfo& picture);
Shape picture_shape(const TensorInfo& picture, std::int64_t batch, Size size);

/// One tensor for each port, from `given` by name; those that it does not give stay without data.
std::vector<Tensor> assign_to_ports(const std::vector<Port>& ports, std::span<const Tensor> given,
                                    bool has_picture);

}  // namespace inferry::predict
