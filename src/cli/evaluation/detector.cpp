#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "cli/evaluation/evaluation.h"
#include "cli/evaluation/metrics.h"
#include "cli/evaluation/similarity.h"
#include "inferry/error.h"

namespace inferry::cli {
namespace {

void scale_to_pixels(Truth& truth, Size size) {
  const auto width = static_cast<float>(size.width);
  const auto height = static_cast<float>(size.height);
  truth.box = {truth.box.x1 * width, truth.box.y1 * height, truth.box.x2 * width, truth.box.y2 * height};
  for (std::vector<double>& polygon : truth.polygons) {
    for (std::size_t i = 0; i < polygon.size(); ++i) polygon[i] *= i % 2 == 0 ? width : height;
  }
  for (std::array<double, 3>& point : truth.keypoints)
    point = {point[0] * width, point[1] * height, point[2]};
}

std::map<int, ClassInPicture> split_by_class(const Sample& sample, const Result& result, bool has_fractions) {
  std::map<int, ClassInPicture> classes;
  const auto of = [&](int number) -> ClassInPicture& {
    return classes.try_emplace(number, ClassInPicture{number, sample.id, result.size}).first->second;
  };
  for (const Detection& found : result.detections) of(found.class_id).detections.push_back(&found);
  // Lines of text come in reading order.
  for (auto& [number, seen] : classes)
    std::ranges::stable_sort(seen.detections, std::greater{}, &Detection::score);
  for (const auto& [number, truths] : sample.truths) {
    for (Truth& truth : of(number).truths = truths) {
      if (has_fractions) scale_to_pixels(truth, result.size);
    }
  }
  return classes;
}

/// Adds the figures of each class that has truths, and their means.
void add_figures(const Metric& metric, std::map<int, Json>& classes, Json& figures) {
  AveragePrecision sum;
  int scored = 0;
  for (const auto& [number, counts] : metric.counts) {
    if (counts.truths() == 0) continue;
    const AveragePrecision precision = counts.result();
    Json& one = classes.at(number);
    one[metric.prefix + "instances"] = counts.truths();
    one[metric.prefix + "map50_95"] = precision.map50_95;
    one[metric.prefix + "map50"] = precision.map50;
    sum = {sum.map50_95 + precision.map50_95, sum.map50 + precision.map50};
    ++scored;
  }
  figures[metric.prefix + "map50_95"] = sum.map50_95 / scored;
  figures[metric.prefix + "map50"] = sum.map50 / scored;
}

Evaluation detector_report(const Dataset& dataset, const std::vector<std::string>& labels,
                           const std::array<Metric, 3>& metrics) {
  std::map<int, Json> classes;
  for (const auto& [number, counts] : metrics[0].counts) {
    if (counts.truths() == 0) continue;
    const std::string own = number < std::ssize(labels) ? labels[number] : std::to_string(number);
    classes[number] = {{"label", dataset.names.contains(number) ? dataset.names.at(number) : own},
                       {"class", number}};
  }
  if (classes.empty()) throw Error("nothing is labelled in these pictures; check the labels and --classes");

  Evaluation report{
      Json{{"images", dataset.samples.size()}, {"images_left_out", dataset.left_out}, {"scored", ""}}};
  std::string scored;
  for (const Metric& metric : metrics) {
    if (!metric.is_given || !metric.obstacle.empty()) continue;
    scored += (scored.empty() ? "" : " and ") + metric.name;
    add_figures(metric, classes, report.figures);
  }
  report.figures["scored"] = scored;
  for (auto& [number, one] : classes) report.figures["classes"].push_back(std::move(one));
  for (const Metric& metric : metrics) {
    if (!metric.is_given || metric.obstacle.empty()) continue;
    report.remarks.push_back(
        fmt::format("Only {} were scored, and not the model's {}. {}", scored, metric.name, metric.obstacle));
  }
  return report;
}

}  // namespace

Evaluation evaluate_detector(const Dataset& dataset, const Model& model, const PipelineOptions& options,
                             std::vector<double> sigmas) {
  const Recipe recipe = model.recipe();
  const TaskKind task = recipe.task.value();
  std::array<Metric, 3> metrics{Metric{"boxes", "", true}, mask_metric(dataset), keypoint_metric(dataset)};
  Metric& masks = metrics[1];
  Metric& poses = metrics[2];
  masks.is_given = has_field(task, ResultField::masks);
  poses.is_given = has_field(task, ResultField::keypoints);

  const std::size_t keypoints = keypoints_in(dataset);
  const bool assumes_sigmas = sigmas.empty() && keypoints != 17;
  if (sigmas.empty()) sigmas = usual_sigmas(keypoints);
  if (poses.obstacle.empty() && sigmas.size() != keypoints) {
    throw UsageError(
        fmt::format("--sigmas: there are {}, and the labels have {} keypoints; give one for each",
                    sigmas.size(), keypoints));
  }

  // Masks take time to make, so those that cannot be scored are not made.
  const bool skips_masks = masks.is_given && !masks.obstacle.empty();
  std::string misfit;
  const auto score = [&](const Sample& sample, const Result& result) {
    if (sample.size.width > 0 && sample.size.height > 0 && sample.size != result.size && misfit.empty()) {
      misfit =
          fmt::format("{} is {}x{} when upright, but was labelled as {}x{}, so its labels may be misplaced.",
                      printable(result.source), result.size.width, result.size.height, sample.size.width,
                      sample.size.height);
    }
    for (const auto& [number, seen] : split_by_class(sample, result, dataset.has_fractions)) {
      score_boxes(seen, metrics[0]);
      score_masks(seen, masks);
      score_keypoints(seen, sigmas, poses);
    }
  };
  run_over(dataset, skips_masks ? model.with_recipe({.task = TaskKind::detect}) : model, options, score);

  Evaluation report = detector_report(dataset, recipe.labels, metrics);
  if (!misfit.empty()) report.remarks.push_back(misfit);
  if (has_field(task, ResultField::angles))
    report.remarks.emplace_back("The oriented boxes were scored as the upright boxes that enclose them.");
  if (poses.is_given && poses.obstacle.empty() && assumes_sigmas) {
    report.remarks.push_back(
        fmt::format("COCO's sigmas are for 17 keypoints, so each of these has 1/{}, as with Ultralytics; "
                    "--sigmas changes that.",
                    keypoints));
  }
  return report;
}

}  // namespace inferry::cli
