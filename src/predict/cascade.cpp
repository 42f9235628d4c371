// A cascade has no thread or queue of its own: whoever predicts with the leader runs the followers too.
#include <algorithm>
#include <chrono>
#include <deque>
#include <limits>
#include <utility>

#include "core/error.h"
#include "core/log.h"
#include "families/decoding/selection.h"
#include "inferry/matching.h"
#include "predict/cascade/following.h"
#include "predict/predictor.h"

namespace inferry::predict {
namespace {

/// Crops that are copies wait for a batch only until they hold so many pixels.
constexpr std::int64_t most_copied_pixels = std::int64_t{1} << 24;

struct PendingCrop {
  Job job;
  Job* whole;
  Detection* object;  // Null for a crop that is only searched for the job's `also_found`.
};

/// As `return_to_whole_picture`, which knows only of the result.
void return_all_to_whole_picture(Job& job) {
  if (!job.unwarp) return;
  std::vector<Detection>& all = job.result.detections;
  const std::array lists{&job.candidates, &job.also_found};
  for (std::vector<Detection>* list : lists) std::ranges::move(*list, std::back_inserter(all));
  return_to_whole_picture(job);
  for (std::vector<Detection>* list : {lists[1], lists[0]}) {
    std::move(all.end() - std::ssize(*list), all.end(), list->begin());
    all.resize(all.size() - list->size());
  }
}

/// Numbers are those of the first model's classes.
void keep_also_reported(Job& job, bool is_first_model) {
  if (job.error) return;
  for (Detection& object : job.candidates) {
    object.mask.reset();
    const int number = is_first_model ? object.class_id : std::numeric_limits<int>::min();
    if (families::is_wanted(object.label, number, job.also_report)) job.also_found.push_back(object);
  }
}

struct Subject {
  const Detection* object;
  Detection* reported;  // The same, if it is in the result.
};

/// What a follower is to look at. If it `searches` for the job's `also_report`, that takes in the candidates;
/// one that is too small for it may hold anything, and counts as found.
std::vector<Subject> subjects_of(Job& job, const CascadeOptions& options, bool searches) {
  std::vector<Subject> subjects;
  for (Detection& object : job.result.detections) {
    if (is_followed(object, options) && (!job.is_wanted || job.is_wanted(object)))
      subjects.push_back({&object, &object});
  }
  if (!searches) return subjects;
  for (const Detection& object : job.candidates) {
    if (!families::is_wanted(object.label, object.class_id, options.on)) continue;
    const auto is_it = [&](const Subject& other) { return iou(*other.object, object) > 0.9F; };
    if (!is_followed(object, options)) {
      job.also_found.push_back(object);
    } else if (std::ranges::none_of(subjects, is_it)) {
      subjects.push_back({&object, nullptr});
    }
  }
  return subjects;
}

/// Gives the object what the follower of that name made of its crop, or the picture its error.
void hand_over(PendingCrop& crop, const std::string& name) {
  try {
    if (crop.job.error) about(name, [&] { std::rethrow_exception(crop.job.error); });
  } catch (const std::exception&) {
    crop.whole->error = std::current_exception();
    return;
  }
  return_all_to_whole_picture(crop.job);
  crop.whole->result.timing += crop.job.result.timing;
  std::ranges::move(crop.job.also_found, std::back_inserter(crop.whole->also_found));
  if (crop.object != nullptr) crop.object->then.push_back(as_crop(name, std::move(crop.job.result)));
}

}  // namespace

void Predictor::check_leader(const Plan& leader, const std::string& leader_name) {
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
  if (cascade_->align_faces == true && !has_field(task, ResultField::keypoints) && !leader.task.decodes) {
    fail_usage(
        "{} gives no keypoints to align faces by; leave out align_faces, or lead with a model that gives "
        "five",
        leader_name);
  }

  const Plan& plan = loaded_model_.plan(context_.concurrency);
  if (!plan.unread.empty()) throw UsageError(plan.unread);
  if (picture_port(plan.ports) == nullptr && !plan.task.prepares)
    fail_usage("{} takes no picture, so it cannot look at crops; run it as a model of its own", name);
  reads_text_ = has_field(plan.recipe.task.value(), ResultField::text);
  object_labels_ = loaded_model_.object_labels(context_.concurrency);
}

bool Predictor::may_find(std::span<const std::string> classes) const {
  return !classes.empty() && std::ranges::any_of(object_labels_, [&](const std::string& label) {
    return families::is_wanted(label, std::numeric_limits<int>::min(), classes);
  });
}

void Predictor::run_followers(std::span<Job* const> jobs) {
  for (Job* job : jobs) keep_also_reported(*job, cascade_ == nullptr);
  // Recognisers run last, since any other follower may tell that a line is upside down.
  for (const bool are_recognisers : {false, true}) {
    for (Predictor& follower : followers_) {
      if (follower.reads_text_ == are_recognisers) follower.follow(jobs);
    }
  }
  if (std::ranges::is_sorted(followers_, {}, &Predictor::reads_text_)) return;
  const auto place_as_given = [&](const Detection::Crop& crop) {
    const auto is_its = [&](const LoadedModel::Follower& one) { return one.options.name == crop.model; };
    return std::ranges::find_if(loaded_model_.followers(), is_its);
  };
  for (Job* job : jobs) {
    for (Detection& object : job->result.detections) std::ranges::sort(object.then, {}, place_as_given);
  }
}

void Predictor::follow(std::span<Job* const> jobs) {
  std::deque<PendingCrop> crops;
  std::int64_t copied_pixels = 0;
  const Plan* plan = nullptr;

  const Recipe as_it_is;
  bool searches = false;  // The present job's crops, for its `also_report`.

  const auto add_crop = [&](Job& whole, const Detection& object, Detection* reported) {
    if (plan == nullptr) plan = &loaded_model_.plan(context_.concurrency);
    const Input& input = whole.input;
    Job crop{.input = {.picture = input.picture, .time = input.time, .attachment = input.attachment}};
    if (searches) {
      crop.also_report = whole.also_report;
      crop.asked = &as_it_is;  // So that no device sifts out what is below its conf.
    }
    const auto start = std::chrono::steady_clock::now();
    const bool is_face = cut_crop(crop, object, *cascade_, *plan);
    whole.result.timing.preprocess +=
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    if (!crop.region)
      copied_pixels += std::int64_t{crop.input.picture.size.width} * crop.input.picture.size.height;
    if (is_face && !cascade_->align_faces && loaded_model_.is_first_to_align()) {
      log::info(
          "{} gets each face aligned by its five keypoints, as ArcFace does; `align_faces = false` under "
          "[[model.then]] changes that",
          cascade_->name);
    }
    crops.push_back({std::move(crop), &whole, reported});
  };
  const auto run_crops = [&] {
    std::vector<Job*> open;
    for (PendingCrop& crop : crops) open.push_back(&crop.job);
    if (!open.empty()) predict(open);
    for (PendingCrop& crop : crops) hand_over(crop, cascade_->name);
    crops.clear();
    copied_pixels = 0;
  };

  for (Job* job : jobs) {
    if (job->error || job->wants_raw()) continue;
    try {
      if (job->input.picture.empty())
        fail_usage("a cascade cuts its crops from a picture; give one, not tensors");
      return_all_to_whole_picture(*job);  // A crop of a crop is cut from the source, at its full resolution.
      searches = may_find(job->also_report);
      for (const Subject& subject : subjects_of(*job, *cascade_, searches)) {
        about(cascade_->name, [&] { add_crop(*job, *subject.object, subject.reported); });
        if (copied_pixels > most_copied_pixels) run_crops();
      }
    } catch (const std::exception&) {
      job->error = std::current_exception();
    }
  }
  run_crops();
}

}  // namespace inferry::predict
