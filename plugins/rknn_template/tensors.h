// Tensors as such plugins expect them: pictures as uint8 NHWC, and feature maps as NCHW.
#pragma once

#include <rknn_api.h>

#include <cstddef>
#include <vector>

#include "inferry/plugin.h"

namespace inferry::rknn_template {

// These throw std::exception where the model is none that such a plugin could know.
rknn_tensor_attr input_attribute(const inferry_tensor& input, std::size_t index);
rknn_tensor_attr output_attribute(const inferry_tensor& output, std::size_t index);

std::vector<std::byte> in_nchw(const inferry_tensor& output);

/// What one of a plugin's inputs is to inferry: a picture, which the model's recipe normalises, or a tensor.
class GivenInput {
 public:
  GivenInput(const rknn_input& given, const inferry_tensor& wanted, bool may_be_picture);

  bool is_picture() const { return picture.planes[0] != nullptr; }

  inferry_picture picture{};
  inferry_tensor tensor{};

 private:
  std::vector<std::byte> reordered_;
};

}  // namespace inferry::rknn_template
