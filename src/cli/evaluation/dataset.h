// Labelled pictures, in the three forms that people have them.
#pragma once

#include <array>
#include <map>
#include <string>

#include "cli/evaluation/pictures.h"
#include "inferry/result.h"

namespace inferry::cli {

/// One labelled object. Its mask stays as compact as the file has it until its picture is scored.
struct Truth {
  Box box{};
  bool is_crowd = false;

  std::vector<std::vector<double>> polygons{};
  std::string counts{};  ///< Instead of polygons: as `Mask::counts`, for a mask of `counted_size`.
  Size counted_size{};

  std::vector<std::array<double, 3>> keypoints{};  ///< x, y, and over 0 if the point is labelled.
  bool has_labelled_keypoints = false;
  std::optional<double> area{};  ///< In pixels.

  bool has_mask() const { return !polygons.empty() || !counts.empty(); }
};

struct Sample {
  std::int64_t id = 0;  ///< Its rank: among all pictures, or for a classifier within its class.
  Size size{};          ///< Where the labels state it.
  std::map<int, std::vector<Truth>>
      truths{};  ///< By the model's class. A classifier's has one, without a box.
};

struct Dataset {
  std::map<std::string, Sample> samples{};  ///< By path.
  std::map<int, std::string> names{};       ///< Of the classes, where the dataset has its own.
  bool has_fractions = false;               ///< Positions are fractions of the picture, not pixels.
  std::size_t left_out = 0;                 ///< Labelled pictures that are not among the samples.
};

/// What a dataset is read for.
struct DatasetRequest {
  Pictures pictures{};
  std::vector<std::string> labels{};   ///< The model's; it may have none.
  std::vector<std::string> classes{};  ///< Those to score, by name or number; empty for all.

  // What the model may give. The rest is not read, so it takes no memory and cannot be at fault.
  bool masks = false;
  bool keypoints = false;
  int keypoint_count = 0;  ///< 0 if it is not known.
};

Dataset read_coco(const fs::path& file, const DatasetRequest& request);
Dataset read_class_folders(const DatasetRequest& request);

/// Without `texts`, they are where Ultralytics has them: under "labels" instead of "images", or beside the
/// pictures.
Dataset read_yolo(const fs::path& texts, const DatasetRequest& request);

}  // namespace inferry::cli
