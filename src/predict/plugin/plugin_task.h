#pragma once

#include "predict/plan/plan.h"

namespace inferry::predict {

/// The outputs as a plugin that asked for `format`, an INFERRY_OUTPUTS_ value, will get them.
std::vector<TensorInfo> outputs_for_plugin(const families::ModelFacts& facts, int format);

/// Converts to `wanted`'s type and quantization, reusing `converted`'s memory. Returns false if it had to
/// clip.
bool convert_output(const Tensor& output, const TensorInfo& wanted, Tensor& converted);

/// Keeps what the recipe wants, best first. Detections pass from `least_conf`, if that is lower than its own.
void select_from_plugin(const Recipe& recipe, float least_conf, Result& result);

/// The pixels in which a plugin gives positions.
struct PluginPixels {
  const ImageTransform* transform;  ///< Null if they are the picture's own.
  Size picture;                     ///< Zero if the input has none.
};

// These check what a plugin gave for a detection whose box is not mapped yet, and map it to the picture.
std::vector<Keypoint> keypoints_from_plugin(std::span<const inferry_keypoint> points,
                                            const PluginPixels& pixels);
Mask mask_from_plugin(const inferry_mask& grid, const Box& box, const PluginPixels& pixels);

/// One worker's instance of a plugin's task.
class PluginTask : PluginHost {
 public:
  PluginTask(const Plan& plan, unsigned worker);
  PluginTask(const PluginTask&) = delete;
  PluginTask& operator=(const PluginTask&) = delete;
  ~PluginTask();

  /// The tensors that the plugin filled, by input name.
  std::vector<Tensor> preprocess(const Input& input);

  /// Gives all that the plugin added, with the boxes still in its own pixels.
  void decode(const Input& input, std::span<const Tensor> raw_outputs, const PluginPixels& pixels,
              Result& result);

 private:
  static PluginTask& of(const inferry_host* host);
  const inferry_tensor* lend_buffer(std::size_t input, const std::int64_t* shape, std::size_t rank);
  Result* result_for(const void* addition);
  void complete_detection(const void* part, const auto& complete);
  std::string label_for(const auto& found) const;
  inferry_input view_of(const Input& input);

  const inferry_task& table_;
  Recipe recipe_;
  void* state_ = nullptr;

  bool preparing_ = false;
  std::vector<Tensor> buffers_;
  std::vector<inferry_tensor> lent_;
  std::vector<Tensor> given_;
  std::vector<inferry_tensor> given_views_;
  std::vector<Tensor> converted_;
  Result* result_ = nullptr;
  PluginPixels pixels_{};
  bool has_clipped_ = false;
};

}  // namespace inferry::predict
