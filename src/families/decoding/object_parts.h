// What a detector may give for each object beside its box and class: the weights of its mask, keypoints, or
// an angle.
#pragma once

#include "families/recognition/family.h"
#include "kernels/matrix.h"
#include "kernels/prototypes.h"
#include "kernels/rotated.h"

namespace inferry::families {

/// The keypoints of COCO's people, which is what a model that does not say is taken to have.
inline constexpr std::array<int, 2> coco_keypoints{17, 3};

struct ObjectParts {
  std::optional<std::size_t> prototypes{};  ///< Among the outputs.
  std::optional<std::array<int, 2>> keypoints{};
  int channels = 0;  ///< For each object.
  bool angle = false;

  TaskKind task() const {
    if (channels == 0) return TaskKind::detect;
    return prototypes ? TaskKind::segment : angle ? TaskKind::obb : TaskKind::pose;
  }
};

/// What the outputs' shapes and the recipe suggest. `guessed` stands in where the recipe has no keypoints.
ObjectParts parts_of(const ModelFacts& facts, const Recipe& recipe,
                     std::optional<std::array<int, 2>> guessed);

/// Whether the model takes a picture, and no other kind of task is stated.
bool may_find_objects(const ModelFacts& facts, const Recipe& stated);

/// What most detectors start from: a letterbox of RGB from 0 to 1, and the task that goes with the parts.
Match detector_match(Clue clue, Head head, const ObjectParts& parts, const Recipe& stated);

/// Gives a detection the corners and angle of its rotated candidate, and the box that encloses them. They are
/// not clipped, and where the picture was stretched they are a parallelogram.
void add_corners(const kernels::Candidate& rotated, const ImageTransform& transform, Detection& detection);

/// A keypoint's numbers times `scale`, plus `origin`, are the tensor's pixels.
struct KeypointCoding {
  std::array<float, 2> scale{1, 1};
  std::array<float, 2> origin{0, 0};
  bool logits = false;  ///< Of the visibility.
};

/// Adds the parts to the objects of one picture.
class PartsReader {
 public:
  /// For segmentation, the last output is the prototypes. Other tasks than it and pose add nothing.
  PartsReader(TaskKind task, int keypoint_numbers, const Tensor& last_output, const ImageTransform& transform)
      : task_(task), keypoint_numbers_(keypoint_numbers), last_output_(last_output), transform_(transform) {}

  void add(const kernels::Matrix& parts, std::int64_t cell, const KeypointCoding& coding,
           Detection& detection);

 private:
  TaskKind task_;
  int keypoint_numbers_;
  const Tensor& last_output_;
  const ImageTransform& transform_;
  std::optional<kernels::Prototypes> prototypes_;  // Converted only once something is found.
};

}  // namespace inferry::families
