// A simulated .rknn model. Its types are declared apart from the backend's, so that each checks the other.
//
// Settings: target_platform; compiler ("compiler version: X"); quantized, with "range" and "range.NAME" for
// the outputs; fixed_point; mean and std; outputs; custom_string; shapes ("1x3x8x8 1x3x4x8", of the one
// input); op, a custom op after the first output, with "op.ATTRIBUTE"; offset, of the data in its memory.
#pragma once

#include <rknn_api.h>

#include "simulator.h"

namespace inferry::simulator::rknn {

/// From SIMULATOR_CHIP, and "rk3588" by default.
std::string chip();

class Network {
 public:
  explicit Network(std::shared_ptr<const ModelFile> model_file);

  /// Takes one of `shapes`.
  void reshape(const Shape& channels_last_shape);

  /// Normalises and quantizes as the runtime does. False if it does not take that type.
  bool feed(std::size_t input, const Tensor& given);
  void run();

  /// In the stored type, or as the floats that it stands for.
  void fetch(std::size_t output, void* to, bool as_float) const;

  std::shared_ptr<const ModelFile> file;
  std::vector<Shape> shapes;  ///< NHWC; empty for a static model.
  std::vector<rknn_tensor_attr> inputs;
  std::vector<rknn_tensor_attr> outputs;
  std::vector<Tensor> results;  ///< Before they are quantized.

 private:
  void start(const Recipe& recipe);
  rknn_tensor_attr describe(const Tensor& tensor, std::size_t index, bool is_input) const;

  Recipe recipe_;
  std::optional<Session> session_;
};

DataType type_of(rknn_tensor_type type);
Shape shape_of(const rknn_tensor_attr& attr);

}  // namespace inferry::simulator::rknn
