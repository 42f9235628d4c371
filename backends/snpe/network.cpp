#include "network.h"

#include "core/error.h"
#include "core/text.h"

namespace inferry::snpe {
namespace {

std::optional<DataType> type_of(Encoding encoding) {
  switch (encoding) {
    case Encoding::float32: return DataType::float32;
    case Encoding::float16: return DataType::float16;
    case Encoding::tf8:
    case Encoding::bytes:
    case Encoding::uint8: return DataType::uint8;
    case Encoding::tf16:
    case Encoding::uint16: return DataType::uint16;
    case Encoding::int8: return DataType::int8;
    case Encoding::int16: return DataType::int16;
    case Encoding::int32: return DataType::int32;
    case Encoding::uint32: return DataType::uint32;
    case Encoding::int64: return DataType::int64;
    case Encoding::uint64: return DataType::uint64;
    case Encoding::boolean: return DataType::boolean;
  }
  return std::nullopt;
}

/// A recipe that the ONNX model shares gives a picture's shape in that model's order.
Shape in_order_of(const Shape& own, const Shape& wanted) {
  const bool is_moved = own.size() == 4 && wanted.size() == 4 && wanted[3] != own[3] && wanted[1] == own[3];
  return is_moved ? Shape{wanted[0], wanted[2], wanted[3], wanted[1]} : wanted;
}

}  // namespace

Network::Network(const Api& runtime_api, const runtime::CompileRequest& request,
                 const backends::Options& options, const std::vector<TensorInfo>& own_inputs)
    : api(runtime_api), shares_memory(options.flag("shared_memory")), builder_(api, request, options) {
  const std::optional<std::string> buffers = options.word("buffers", {"float", "quantized"});
  if (shares_memory && buffers == "float")
    options.refuse("buffers", "SNPE converts nothing in shared memory; leave out one of the two");
  const bool quantized = buffers ? buffers == "quantized" : shares_memory || builder_.is_for_dsp();

  inputs = own_inputs;
  if (!request.shapes.empty() && inputs.empty()) {  // Only a built network tells the order of their axes.
    spare_ = builder_.build({});
    describe(quantized);
  }
  for (const auto& [name, shape] : request.shapes) {
    const Shape& own = input_named(name).shape;
    if (in_order_of(own, shape) != own) builder_.shapes[name] = in_order_of(own, shape);
  }
  if (!builder_.shapes.empty() || !request.outputs.empty()) spare_.reset();
  const Meanings meanings = spare_ ? Meanings{} : build_with(request.outputs);
  describe(quantized);
  if (request.outputs.empty()) pick({});
  for (const std::string& name : request.outputs) {
    for (const std::string& tensor : meanings.at(name))
      pick_as(tensor, meanings.at(name).size() == 1 ? name : tensor);
  }
  if (request.save_to != nullptr) *request.save_to = builder_.save();
}

/// No call tells a container's names, so they are tried as tensors, as layers, and then one by one.
Network::Meanings Network::build_with(const std::vector<std::string>& wanted) {
  Meanings meanings;
  for (const Outputs::Kind kind : {Outputs::Kind::tensors, Outputs::Kind::layers}) {
    try {
      spare_ = builder_.build(asked_ = {kind, wanted});
    } catch (const Error& error) {
      if (wanted.empty()) throw;
      api.log(LogLevel::debug, "snpe", error.what());
      continue;
    }
    for (const std::string& name : wanted) {
      meanings[name] = kind == Outputs::Kind::tensors
                           ? std::vector{name}
                           : api.names_from(api.tensors_of_layer, spare_.get(), name.c_str());
    }
    return meanings;
  }
  asked_ = {};
  for (const std::string& name : wanted) {
    for (const std::string& tensor : meanings[name] = tensors_for(name)) {
      if (std::ranges::count(asked_.names, tensor) == 0) asked_.names.push_back(tensor);
    }
  }
  spare_ = builder_.build(asked_);
  return meanings;
}

std::vector<std::string> Network::tensors_for(const std::string& name) const {
  std::string refusal;
  for (const Outputs::Kind kind : {Outputs::Kind::tensors, Outputs::Kind::layers}) {
    try {
      const Owned network = builder_.build({kind, {name}});
      return api.names_from(api.output_names, network.get());
    } catch (const Error& error) {
      if (refusal.empty()) refusal = error.what();
    }
  }
  const Owned whole = builder_.build({});  // If this fails too, the name is not to blame.
  fail("it has no tensor or layer \"{}\"; its outputs are {}, and snpe-dlc-info lists the rest ({})", name,
       join(api.names_from(api.output_names, whole.get())), refusal);
}

Port Network::port_of(const std::string& name, bool quantized) const {
  const Owned attributes = api.own(api.delete_attributes, api.get_attributes, spare_.get(), name.c_str());
  const Owned dims = api.own(api.delete_shape, api.get_dims, attributes.get());
  Port port{{.name = name, .shape = Shape(api.rank(dims.get()))}, api.encoding_type(attributes.get())};
  for (std::size_t i = 0; i < port.info.shape.size(); ++i)
    port.info.shape[i] = static_cast<std::int64_t>(api.axis(dims.get(), i));

  if (port.encoding == Encoding::tf8 || port.encoding == Encoding::tf16) {
    if (quantized)
      port.info.quantization = api.quantization_of(api.borrow(api.borrow_encoding, attributes.get()));
    if (!quantized) port.encoding = Encoding::float32;
  }
  const std::optional<DataType> type = type_of(port.encoding);
  if (!type)
    fail("its tensor \"{}\" has the encoding {}, which inferry does not know", name,
         static_cast<int>(port.encoding));
  // A 0 is an axis that depends on the data; its buffer would need a size that only the user knows.
  if (std::ranges::count(port.info.shape, 0) > 0)
    fail("its tensor \"{}\" has no fixed size; cut the model before it with --outputs", name);
  port.info.type = *type;
  return port;
}

void Network::describe(bool quantized) {
  input_ports.clear();
  output_ports.clear();
  inputs.clear();
  all_outputs.clear();
  for (const std::string& name : api.names_from(api.input_names, spare_.get()))
    inputs.push_back(input_ports.emplace_back(port_of(name, quantized)).info);
  // SNPE lists outputs in no promised order.
  std::vector<std::string> names = api.names_from(api.output_names, spare_.get());
  std::ranges::sort(names);
  for (const std::string& name : names)
    all_outputs.push_back(output_ports.emplace_back(port_of(name, quantized)).info);
}

Owned Network::take_network() {
  const std::lock_guard lock(mutex_);
  return spare_ ? std::move(spare_) : builder_.build(asked_);
}

void Network::keep_network(Owned built) {
  const std::lock_guard lock(mutex_);
  if (!spare_) spare_ = std::move(built);
}

}  // namespace inferry::snpe
