// What a device maker's converter needs from inferry, so that it sees what the device will see.
#pragma once

#include <filesystem>

#include "inferry/export.h"
#include "inferry/model.h"

namespace inferry {

/// Writes the model as ONNX with its picture's size fixed and every custom op lowered. A YOLO that inferry
/// cuts for speed is cut here too, so that boxes and scores need not share a quantization scale.
/// Returns the recipe that reads the file.
INFERRY_API Recipe save_for_converter(const Model& model, const std::filesystem::path& file);

/// Fills `tensor`, which is [1,C,H,W] or [1,H,W,C] by its layout, as `predict` would by this recipe.
/// The recipe must have all picture keys, as `Model::recipe` gives them; the size is the tensor's.
INFERRY_API void preprocess(const Frame& picture, const Recipe& recipe, const Tensor& tensor);

}  // namespace inferry
