#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <sstream>
#include <utility>

#include "cli/commands.h"
#include "cli/evaluation/evaluation.h"
#include "cli/evaluation/subset.h"
#include "inferry/error.h"
#include "inferry/task.h"

namespace inferry::cli {
namespace {

template <class Number>
Number positive_number(std::string_view flag, const std::string& word, std::string_view expected) {
  Number number = 0;
  const char* end = word.data() + word.size();
  if (std::from_chars(word.data(), end, number).ptr != end || !(number > 0) || std::isinf(number))
    throw UsageError(fmt::format("{}: expected {} over 0, not \"{}\"", flag, expected, word));
  return number;
}

std::vector<double> stated_sigmas(const Arguments& arguments) {
  std::vector<double> sigmas;
  for (std::string list : arguments["--sigmas"]) {
    std::ranges::replace(list, ',', ' ');
    std::istringstream words(list);
    for (std::string word; words >> word;)
      sigmas.push_back(positive_number<double>("--sigmas", word, "numbers"));
  }
  return sigmas;
}

void check_scorable(TaskKind task, const std::string& model) {
  if (finds_objects(task) || has_field(task, ResultField::classes) || task == TaskKind::custom) return;
  if (has_field(task, ResultField::outputs))
    throw UsageError(model +
                     ": it is read as raw tensors, and eval needs a detector or classifier; give --task");
  throw UsageError(
      fmt::format("{}: its task is {}, and eval scores only detectors and classifiers; to compare it with a "
                  "reference, use "
                  "`inferry verify`",
                  model, task_info(task).name));
}

Dataset read_labels(const Arguments& arguments, TaskKind task, const DatasetRequest& request) {
  if (has_field(task, ResultField::classes)) return read_class_folders(request);
  if (arguments.has("--coco")) return read_coco(arguments["--coco"][0], request);
  return read_yolo(arguments.has("--yolo") ? arguments["--yolo"][0] : "", request);
}

int execute_eval(const Arguments& arguments) {
  if (!arguments.has("--model") || !arguments.has("images") ||
      arguments["--coco"].size() + arguments["--yolo"].size() > 1) {
    throw UsageError(
        "name a model, its pictures and at most one set of labels: inferry eval -m MODEL --coco FILE.json "
        "IMAGES");
  }
  const std::size_t first =
      arguments.has("--first")
          ? positive_number<std::size_t>("--first", arguments["--first"].back(), "a whole number")
          : SIZE_MAX;
  const std::vector<double> sigmas = stated_sigmas(arguments);
  RunFile run = arguments.run_of(arguments.model_files());
  Recipe& stated = run.models[0].options.recipe;
  // The model still chooses among all its classes, so that a class scores as it does in the whole.
  const std::vector<std::string> classes = std::exchange(stated.classes, {});
  const Model model = run.models[0].open();
  const Recipe recipe = model.recipe();
  const TaskKind task = recipe.task.value();
  check_scorable(task, run.models[0].paths[0]);
  set_log_level(LogLevel::warning);  // What was assumed has been said.

  const DatasetRequest request{
      .pictures = named_pictures(arguments["images"]),
      .labels = recipe.labels,
      .classes = classes.empty() ? recipe.classes : classes,
      .masks = has_field(task, ResultField::masks) || task == TaskKind::custom,
      .keypoints = has_field(task, ResultField::keypoints) || task == TaskKind::custom,
      .keypoint_count = recipe.keypoints ? (*recipe.keypoints)[0] : 0};
  Dataset dataset = read_labels(arguments, task, request);
  keep_wanted_classes(dataset, request);
  const bool classifies = has_field(task, ResultField::classes);
  if (classifies) drop_unlabelled_pictures(dataset);
  keep_first_pictures(dataset, first);

  Recipe changes{.conf = stated.conf.value_or(0.001F)};
  if (recipe.iou) changes.iou = stated.iou.value_or(0.7F);
  const Evaluation evaluation =
      classifies ? evaluate_classifier(dataset, model, run.options)
                 : evaluate_detector(dataset, model.with_recipe(changes), run.options, sigmas);
  if (arguments.has("--json")) {
    std::ranges::for_each(evaluation.remarks, print_note);
    print_json(evaluation.figures);
  } else {
    print(evaluation.as_text());
  }
  return 0;
}

}  // namespace

const Command eval_command{
    "eval",
    "Measure the mAP of boxes, masks and keypoints, or top-1 and top-5",
    R"(Examples:
  inferry eval -m yolov8n.onnx --coco instances.json images/
  inferry eval -m yolov8n-seg.onnx --coco instances.json images/ --first 500 --classes person,car
  inferry eval -m best.onnx dataset/images/val --json
  inferry eval -m classifier.onnx val/)",
    {model_flag,
     {"images", "PATH", "Folders, pictures or lists of them; for a classifier, in one folder a class"},
     {"--coco", "FILE.json", "Labels as COCO has them"},
     {"--yolo", "FOLDER", "Labels as YOLO's text files; default labels/ beside images/"},
     {"--first", "N", "Score only the first N pictures"},
     {"--sigmas", "A,B,...", "One for each keypoint; default COCO's for 17, else 1 over their count"},
     {"--json", "", "Print it as JSON"}},
    Level::workers,
    execute_eval};

}  // namespace inferry::cli
