// A cascade has no thread or queue of its own: whoever predicts with the leader runs the followers too.
#include <algorithm>
#include <cmath>
#include <deque>

#include "core/error.h"
#include "families/decoding/selection.h"
#include "predict/predictor.h"

namespace inferry::predict {
namespace {

std::optional<Rect> crop_of(const Detection& detection, Size picture, const CascadeOptions& options) {
  const Box& box = detection.box;
  // By its label, and not by the recipe's list, since a plugin may name what it finds.
  if (!families::is_wanted(detection.label, detection.class_id, options.on)) return std::nullopt;
  if (!(box.x2 - box.x1 >= options.min_size && box.y2 - box.y1 >= options.min_size)) return std::nullopt;

  // Whole pixels, at least one, within the picture.
  const auto span = [&](float low, float high, int length) {
    const float margin = options.margin * (high - low);
    const auto last = static_cast<float>(length);
    const float start = std::clamp(std::round(low - margin), 0.0F, last - 1);
    const float end = std::clamp(std::round(high + margin), start + 1, last);
    return std::pair{static_cast<int>(start), static_cast<int>(end - start)};
  };
  const auto [x, width] = span(box.x1, box.x2, picture.width);
  const auto [y, height] = span(box.y1, box.y2, picture.height);
  return Rect{x, y, width, height};
}

}  // namespace

void Predictor::check_leader(const Plan& leader, const std::string& leader_name) const {
  const std::string& name = cascade_->name;
  const TaskKind task = leader.recipe.task.value();
  if (!leader.unread.empty()) throw UsageError(leader.unread);
  if (!finds_objects(task) && !leader.task.decodes) {
    fail_usage(
        "{}: its task is {}, so it finds no objects for {} to look at; begin a cascade with a detector",
        leader_name, task_info(task).name, name);
  }
  const Labels& labels = leader.recipe.labels;
  if (leader.decode) families::class_numbers("on", cascade_->on, labels, labels.size());

  const Plan& plan = loaded_model_.plan(context_.concurrency);
  if (!plan.unread.empty()) throw UsageError(plan.unread);
  if (picture_port(plan.ports) == nullptr && !plan.task.prepares)
    fail_usage("{} takes no picture, so it cannot look at crops; run it as a model of its own", name);
}

void Predictor::follow(std::span<Job* const> jobs) {
  struct Crop {
    Job job;
    Job* whole;
    Detection* object;
  };
  std::deque<Crop> crops;
  std::vector<Job*> open;
  for (Job* job : jobs) {
    const Input& input = job->input;
    if (!job->error && input.picture.empty()) {
      job->error = std::make_exception_ptr(
          UsageError("a cascade cuts its crops from a picture; give one, not tensors"));
    }
    if (job->error) continue;
    for (Detection& object : job->result.detections) {
      const std::optional<Rect> region = crop_of(object, input.picture.upright_size(), *cascade_);
      if (!region || (job->is_wanted && !job->is_wanted(object))) continue;
      const Input crop{.picture = input.picture, .time = input.time, .attachment = input.attachment};
      open.push_back(&crops.emplace_back(Crop{{.input = crop, .region = region}, job, &object}).job);
    }
  }
  if (!open.empty()) predict(open);

  for (Crop& crop : crops) {
    try {
      if (crop.job.error) about(cascade_->name, [&] { std::rethrow_exception(crop.job.error); });
    } catch (const std::exception&) {
      crop.whole->error = std::current_exception();
      continue;
    }
    Result& found = crop.job.result;
    crop.object->then.push_back({cascade_->name, std::move(found.runtime), found.task,
                                 std::move(found.detections), std::move(found.classes),
                                 std::move(found.outputs), std::move(found.custom),
                                 std::move(found.embedding), std::move(found.segments), std::move(found.map),
                                 std::move(found.text), found.score});
    Timing& timing = crop.whole->result.timing;
    timing.preprocess += found.timing.preprocess;
    timing.execute += found.timing.execute;
    timing.decode += found.timing.decode;
  }
}

}  // namespace inferry::predict
