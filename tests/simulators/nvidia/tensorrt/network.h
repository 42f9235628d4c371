#pragma once

#include <deque>

#include "plugins.h"

namespace inferry::simulator::trt {

struct NetworkInput final : nv::ITensor {
  explicit NetworkInput(const onnx::ValueInfoProto& its) : value(its) {}
  const char* getName() const override { return value.name().c_str(); }
  nv::Dims getDimensions() const override { return to_dims(info_of(value).shape); }
  const char* getDimensionName(std::int32_t axis) const override {
    const auto& dim = value.type().tensor_type().shape().dim().at(axis);
    return dim.dim_param().empty() ? nullptr : dim.dim_param().c_str();
  }

  const onnx::ValueInfoProto& value;
};

struct NetworkLayer final : nv::ILayer {
  explicit NetworkLayer(const Node& its) : node(its) {}
  nv::LayerType getType() const override {
    if (node.op_type() == "QuantizeLinear") return nv::LayerType::kQUANTIZE;
    return node.op_type() == "DequantizeLinear" ? nv::LayerType::kDEQUANTIZE : nv::LayerType::kIDENTITY;
  }

  const Node& node;
};

/// The parser fills it, and the builder reads it.
struct Network final : nv::INetworkDefinition, Counted {
  std::int32_t getNbInputs() const override { return static_cast<std::int32_t>(inputs.size()); }
  const nv::ITensor* getInput(std::int32_t index) const override { return &inputs.at(index); }
  std::int32_t getNbLayers() const override { return static_cast<std::int32_t>(layers.size()); }
  const nv::ILayer* getLayer(std::int32_t index) const override { return &layers.at(index); }

  bool is_strongly_typed = false;
  onnx::ModelProto model;
  std::deque<NetworkInput> inputs;
  std::deque<NetworkLayer> layers;
  std::map<int, Plugin> plugins;  ///< By their nodes' places.

  std::shared_ptr<int> builder;
  std::weak_ptr<int> weights;  ///< They are the parser's.
  Lifeline lifeline{"a network outlives its parser"};
};

}  // namespace inferry::simulator::trt
