#pragma once

#include "families/decoding/object_parts.h"
#include "families/decoding/selection.h"
#include "families/yolo/coding.h"

namespace inferry::families {

/// Finds the cells whose score passes, and decodes the boxes of only those.
///
/// Unless a probe has settled how the boxes are coded, the first outputs that leave no doubt do. Whether
/// scores are logits is read off each picture's, unless the recipe states it.
class YoloDecoder {
 public:
  YoloDecoder(const YoloForm& form, const Recipe& recipe, std::size_t classes, yolo::BoxCoding probed = {})
      : form_(form),
        selection_(recipe, classes),
        activation_(recipe.activation),
        anchors_(recipe.anchors),
        every_class_(recipe.head == Head::end2end),
        task_(recipe.task.value_or(TaskKind::detect)),
        keypoint_numbers_(recipe.keypoints.value_or(coco_keypoints)[1]),
        coding_(std::make_shared<std::atomic<yolo::BoxCoding>>(probed)) {}

  /// For segmentation, the prototypes come last.
  void operator()(std::span<const Tensor> outputs, const ImageTransform& transform, Result& result) const;

  struct Place {
    int level;
    std::int64_t cell;
    Box box;  ///< In the picture.
  };

  /// Where the objects are that it would report. `outputs` lack prototypes and the parts, which the
  /// form must have apart.
  std::vector<Place> locate(std::span<const Tensor> outputs, const ImageTransform& transform) const;

  /// What a score must exceed for its cell's box to be read.
  float threshold(bool logits) const {
    const float conf = selection_.conf();
    return logits ? std::log(conf / (1 - conf)) : conf;
  }

  /// The form, once cells whose score does not pass could as well hold zeros: they have no more to tell.
  std::optional<YoloForm> form_for_sifting() const {
    const bool reads_idle_cells = !coding_->load().is_settled || has_field(task_, ResultField::keypoints);
    return reads_idle_cells || activation_ == Activation::sigmoid ? std::nullopt : std::optional(form_);
  }

 private:
  struct Found {
    YoloLevels arranged;
    yolo::BoxCoding coding;
    std::vector<kernels::Candidate> candidates{};
  };

  Found find(const YoloForm& form, std::span<const Tensor> outputs, Size size) const;
  void add_candidates(const Level& level, bool logits, const yolo::BoxCoding& coding, Size size,
                      std::vector<kernels::Candidate>& candidates) const;
  void add_each_class(const kernels::Matrix& logits, kernels::Candidate candidate,
                      std::vector<kernels::Candidate>& candidates) const;
  yolo::BoxCoding box_coding(const YoloLevels& arranged, Size size) const;
  Box box_from_grid(const Level& level, std::int64_t cell, bool logits) const;
  void turn(const Level& level, bool on_grid, kernels::Candidate& candidate) const;

  YoloForm form_;
  Selection selection_;
  std::optional<Activation> activation_;
  std::vector<float> anchors_;
  bool every_class_;  // A head without NMS lists a box once for each class that passes.
  TaskKind task_;
  int keypoint_numbers_;
  std::shared_ptr<std::atomic<yolo::BoxCoding>> coding_;
};

}  // namespace inferry::families
