#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "inferry/export.h"
#include "inferry/frame.h"
#include "inferry/task.h"
#include "inferry/tensor.h"

namespace inferry {
namespace detail {
struct Overlay;
}

/// Corners, in pixels of the upright source picture.
struct Box {
  float x1 = 0;
  float y1 = 0;
  float x2 = 0;
  float y2 = 0;
};

/// In pixels of the upright source picture.
struct Keypoint {
  float x = 0;
  float y = 0;
  float score = 1;  ///< How likely it is to be visible; 1 where the model does not say.
};

/// Which pixels of the upright source picture belong to an object, in COCO's run-length encoding.
struct INFERRY_API Mask {
  Size size{};

  /// Down each column, from the left: so many pixels outside the object, then inside, and so on.
  std::vector<std::uint32_t> runs{};

  std::int64_t area() const;

  /// One byte a pixel, row by row: 1 inside the object and 0 outside.
  std::vector<std::uint8_t> pixels() const;

  /// The runs in COCO's compressed text, as the JSON has them.
  std::string counts() const;

  /// The inverse of `counts`. Empty unless the text is the runs of a mask of that size.
  static std::optional<Mask> from_counts(std::string_view counts, Size size);
};

struct Classification {
  std::string label{};
  int class_id = 0;
  float score = 0;
};

/// All pixels of one class.
struct Segment {
  std::string label{};
  int class_id = 0;
  Mask mask{};
};

/// A number for each pixel, as of depth, or a picture that a model made. It covers what the model saw: the
/// source picture, or in a cascade the crop.
struct PixelMap {
  Tensor values{};  ///< Dense float32: [height, width], or [height, width, 3] in RGB from 0 to 1.
  float min = 0;
  float max = 0;
  /// In a cascade, where it lies in the whole picture: four of x and y, clockwise from its own top left.
  std::vector<std::array<float, 2>> corners{};

  Size size() const { return {static_cast<int>(values.shape.at(1)), static_cast<int>(values.shape.at(0))}; }
};

struct Detection {
  /// What a later model of a cascade made of the object's crop. The members are those of a `Result`, and
  /// positions are in pixels of the whole picture.
  struct Crop {
    std::string model{};
    std::string runtime{};
    TaskKind task = TaskKind::raw;
    std::vector<Detection> detections{};
    std::vector<Classification> classes{};
    std::vector<Tensor> outputs{};
    std::string custom{};
    std::vector<float> embedding{};
    std::vector<Segment> segments{};
    std::optional<PixelMap> map{};
    std::optional<std::string> text{};
    float score = 0;
  };

  std::string label{};
  int class_id = 0;
  float score = 0;
  Box box{};
  std::optional<std::int64_t> track{};  ///< With tracking, the same for one object throughout a source.
  std::vector<Keypoint> keypoints{};    ///< In the model's order.
  std::optional<Mask> mask{};
  std::vector<Crop> then{};  ///< One for each model that `Model::then` added and that looked at this object.

  /// Of an oriented box, in radians clockwise: the direction from its first corner to its second.
  std::optional<float> angle{};
  /// Of an oriented box: four of x and y, clockwise from its own top left. `box` encloses them.
  std::vector<std::array<float, 2>> corners{};
};

/// The seconds that one input took. A batch's are shared among its inputs.
struct Timing {
  double read = 0;  ///< In a pipeline, the processor's time for reading and decoding a picture.
  double preprocess = 0;
  double execute = 0;
  double decode = 0;
  double latency = 0;  ///< In a pipeline, from when a worker took the input until its result was ready.

  /// The bytes of pixels that the host copied or wrote, between the decoder and the model.
  std::int64_t copied_bytes = 0;
};

/// What a model made of one input. `task` says which list is in use; lists are sorted best first, but
/// lines of text in reading order.
struct INFERRY_API Result {
  std::string source{};      ///< The file or stream.
  std::int64_t frame = 0;    ///< Position in `source`, from 0.
  double time = 0;           ///< Seconds since the start of `source`.
  Size size{};               ///< Of the upright picture; 0 where the input was none.
  std::string runtime{};     ///< What computed this result, as "runtime:device".
  std::string model{};       ///< The model's name, in a pipeline that names its models.
  bool state_reset = false;  ///< Input was missed before this, so a stateful model started afresh.

  TaskKind task = TaskKind::raw;
  std::vector<Detection> detections{};
  std::vector<Classification> classes{};
  std::vector<Tensor> outputs{};

  std::string custom{};  ///< One JSON value from a plugin's task, or empty.

  Frame picture{};                    ///< The input, sharing its pixels.
  std::optional<std::string> text{};  ///< The input, if it was text; or the line that a model read.
  std::shared_ptr<void> attachment{};
  Timing timing{};
  std::optional<double> clock{};  ///< From a live source, when it arrived, in seconds since 1970.

  std::vector<float> embedding{};   ///< Of unit length.
  std::vector<Segment> segments{};  ///< One for each class that has pixels, the largest first.
  std::optional<PixelMap> map{};
  float score = 0;  ///< Of the `text` that a model read.

  bool still = false;  ///< Nothing has moved, so the model was skipped and its last result is repeated.
  std::shared_ptr<const detail::Overlay> overlay{};  ///< Trails, lines and zones, which are drawn with it.

  /// One line, as the command prints it, without the line break.
  std::string to_json() const;

  /// Writes the picture with the results drawn on it, as JPEG or PNG.
  void save(const std::filesystem::path& file) const;
};

}  // namespace inferry
