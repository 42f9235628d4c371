#pragma once

#include <array>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "inferry/export.h"
#include "inferry/frame.h"
#include "inferry/result.h"
#include "inferry/tensor.h"

namespace inferry {

enum class Resize { letterbox, stretch, crop };
enum class Alignment { center, top_left };
enum class ColorOrder { rgb, bgr };
enum class Interpolation { bilinear, bicubic };

/// Engine files store these by number, so a new one goes last. `head_names` has the same order.
enum class Head {
  yolov5,
  yolov8,
  yolox,
  end2end,
  detr,
  yolov7,
  yolov5face,
  ppyoloe,
  nanodet,
  picodet,
  fastestdet,
  fastestv2,
  ssd,
  retinaface,
  scrfd,
  yunet,
  deepstream,
  tensorflow,
  mmdeploy,
  paddle,
  dbnet
};
inline constexpr std::array head_names{
    "yolov5",  "yolov8",  "yolox",      "end2end",    "detr",      "yolov7", "yolov5face",
    "ppyoloe", "nanodet", "picodet",    "fastestdet", "fastestv2", "ssd",    "retinaface",
    "scrfd",   "yunet",   "deepstream", "tensorflow", "mmdeploy",  "paddle", "dbnet"};

/// What still has to be applied to a model's scores to make them probabilities.
enum class Activation { none, sigmoid, softmax };

/// How a picture becomes a model's input and how its outputs are read. Each member is a key of a recipe
/// file (see docs/reference/options.md). What is left empty is worked out from the model.
struct INFERRY_API Recipe {
  std::optional<Size> size{};
  std::optional<Resize> resize{};
  std::optional<Alignment> align{};
  std::optional<int> pad{};
  std::optional<float> crop{};
  std::optional<bool> antialias{};
  std::optional<ColorOrder> color{};
  std::optional<std::array<float, 3>> mean{};
  std::optional<std::array<float, 3>> std{};
  std::optional<Layout> layout{};

  std::optional<TaskKind> task{};
  std::optional<Head> head{};
  std::optional<Activation> activation{};
  std::vector<float> anchors{};
  std::vector<std::string> labels{};
  std::optional<float> conf{};
  std::optional<float> iou{};
  std::vector<std::string> classes{};
  std::optional<int> max_detections{};
  std::optional<int> top_k{};

  std::vector<std::string> outputs{};    ///< Tensors or layers to read instead of the model's outputs.
  std::map<std::string, Shape> shape{};  ///< Shapes of inputs, by name.

  std::map<std::string, std::string> feedback{};  ///< For each output that is state, the input it feeds.
  std::map<std::string, std::vector<double>> constants{};  ///< Inputs that never change, by name.
  std::optional<int> sample_rate{};
  std::optional<int> window{};
  std::optional<int> hop{};
  std::optional<std::string> plugin_task{};

  std::optional<Interpolation> interpolation{};
  std::optional<std::array<int, 2>> keypoints{};  ///< How many an object has, and 2 or 3 numbers each.
  std::optional<bool> agnostic{};                 ///< Boxes of any class suppress each other.

  /// Sets a key from text as it is typed on the command line: `set("size", "640x384")`.
  void set(std::string_view key, std::string_view value);

  static Recipe read(const std::filesystem::path& file);
  std::string to_toml() const;

  /// One object, with the keys and values of `to_toml`.
  std::string to_json() const;
};

}  // namespace inferry
