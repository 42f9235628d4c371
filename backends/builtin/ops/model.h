// An ONNX model as plain data. Only its reader knows protobuf.
#pragma once

#include "builtin/program/builder.h"

namespace inferry::builtin {

/// A tensor of the graph. Whatever its `type`, what is computed is held as float32.
struct Value {
  DataType type = DataType::float32;
  Parts parts{};
  std::optional<Grid> grid{};  ///< If set, the type has 8 bits, and the parts hold what those stand for.
};

using Values = std::map<std::string, Value>;

struct Attribute {
  std::vector<double> numbers{};
  std::string text{};
  std::optional<Value> tensor{};
};

struct Node {
  std::string op{};
  std::string name{};
  std::vector<std::string> inputs{};  ///< An absent one is empty.
  std::vector<std::string> outputs{};
  std::map<std::string, Attribute> attributes{};
};

struct Model {
  Index opset = 0;
  std::vector<TensorInfo> inputs{};
  std::vector<TensorInfo> outputs{};
  std::vector<Node> nodes{};  ///< Those that the outputs need, each as late as its first reader allows.
  Values constants{};
  std::vector<std::string> untyped{};  ///< Outputs that were picked from inside. Any float gives float32.
};

Model read_model(std::string_view onnx);

}  // namespace inferry::builtin
