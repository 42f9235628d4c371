// COCO's average precision, by the rules of pycocotools for objects of all areas.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace inferry::cli {

/// A detection that matches a truth that is not `counted` is neither right nor wrong. Only a crowd may be
/// matched more than once.
enum class TruthRole { counted, ignored, crowd };

struct AveragePrecision {
  double map50_95 = 0;
  double map50 = 0;
};

/// Gathers one class.
class PrecisionCounts {
 public:
  /// An IoU, or what stands for one. It is asked once for each pair.
  using Similarity = std::function<double(std::size_t detection, std::size_t truth)>;

  /// The detections' scores come best first. Equal ones are ranked by `image`.
  void add(std::int64_t image, std::span<const TruthRole> truths, std::span<const float> scores,
           const Similarity& similarity);

  int truths() const { return truths_; }
  AveragePrecision result() const;

 private:
  static constexpr int thresholds = 10;
  enum class Outcome : char { wrong, right, ignored };
  struct Ranked {
    float score;
    std::int64_t image;
    std::array<Outcome, thresholds> outcomes;
  };

  std::vector<Ranked> ranked_;
  int truths_ = 0;
};

}  // namespace inferry::cli
