// A cascade has no thread or queue of its own: whoever predicts with the leader runs the followers too.
#include <algorithm>
#include <chrono>
#include <deque>
#include <utility>

#include "core/error.h"
#include "core/log.h"
#include "families/decoding/selection.h"
#include "predict/cascade/crops.h"
#include "predict/cascade/faces.h"
#include "predict/predictor.h"

namespace inferry::predict {
namespace {

/// Crops that are copies wait for a batch only until they hold so many pixels.
constexpr std::int64_t most_copied_pixels = std::int64_t{1} << 24;

struct PendingCrop {
  Job job;
  Job* whole;
  Detection* object;
};

bool is_followed(const Detection& object, const Job& job, const CascadeOptions& options) {
  // By its label, and not by the recipe's list, since a plugin may name what it finds.
  return families::is_wanted(object.label, object.class_id, options.on) &&
         is_large_enough(object, options.min_size) && (!job.is_wanted || job.is_wanted(object));
}

/// By the word of an earlier follower, such as PP-OCR's direction classifier, and with PP-OCR's threshold.
bool is_upside_down(const Detection& object) {
  return std::ranges::any_of(object.then, [](const Detection::Crop& earlier) {
    return earlier.task == TaskKind::classify && !earlier.classes.empty() &&
           earlier.classes[0].label == "180" && earlier.classes[0].score > 0.9F;
  });
}

Size tensor_size_for(const Plan& plan, Size crop) {
  return plan.input_size ? plan.input_size(crop) : plan.recipe.size.value_or(crop);
}

/// Empty unless the object is a face, and the follower takes those aligned.
std::optional<kernels::Warp> face_warp_for(const Detection& object, const CascadeOptions& options,
                                           const Plan& follower) {
  if (!options.align_faces.value_or(has_field(follower.recipe.task.value(), ResultField::embedding)))
    return std::nullopt;
  return aligned_face(object.keypoints, tensor_size_for(follower, arcface_size), options.margin);
}

/// Empty where the follower can read its crop straight from the picture.
std::optional<kernels::Warp> warp_for(const Detection& object, Size picture, const CascadeOptions& options,
                                      const Plan& follower) {
  const bool turns = has_field(follower.recipe.task.value(), ResultField::text) && is_upside_down(object);
  if (object.corners.empty() && !turns) return std::nullopt;
  kernels::Warp warp = upright_crop_of(object, options.margin, picture);
  if (!follower.task.prepares) warp = reduced_for(warp, tensor_size_for(follower, warp.size));
  return turns ? warp.upside_down() : warp;
}

void give_warped_picture(Job& crop, const kernels::Warp& warp, Timing& timing) {
  const auto start = std::chrono::steady_clock::now();
  const Frame whole = crop.input.picture;
  crop.input.picture = kernels::warp_picture(whole, warp);
  crop.unwarp = [whole, warp](Job& job) {
    job.input.picture = job.result.picture = whole;
    if (!job.error) map_to_picture(warp, whole.upright_size(), job.result);
  };
  timing.preprocess += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void return_to_whole_picture(Job& job) {
  if (job.unwarp) std::exchange(job.unwarp, nullptr)(job);
}

/// Gives the object what the follower of that name made of its crop, or the picture its error.
void hand_over(PendingCrop& crop, const std::string& name) {
  try {
    if (crop.job.error) about(name, [&] { std::rethrow_exception(crop.job.error); });
  } catch (const std::exception&) {
    crop.whole->error = std::current_exception();
    return;
  }
  return_to_whole_picture(crop.job);
  Result& found = crop.job.result;
  crop.object->then.push_back({name, std::move(found.runtime), found.task, std::move(found.detections),
                               std::move(found.classes), std::move(found.outputs), std::move(found.custom),
                               std::move(found.embedding), std::move(found.segments), std::move(found.map),
                               std::move(found.text), found.score});
  Timing& timing = crop.whole->result.timing;
  timing.preprocess += found.timing.preprocess;
  timing.execute += found.timing.execute;
  timing.decode += found.timing.decode;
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
}

void Predictor::follow(std::span<Job* const> jobs) {
  std::deque<PendingCrop> crops;
  std::int64_t copied_pixels = 0;
  const Plan* plan = nullptr;

  const auto add_crop = [&](Job& whole, Detection& object) {
    if (plan == nullptr) plan = &loaded_model_.plan(context_.concurrency);
    const Input& input = whole.input;
    const Size picture = input.picture.upright_size();
    Job crop{.input = {.picture = input.picture, .time = input.time, .attachment = input.attachment}};
    const auto face = face_warp_for(object, *cascade_, *plan);
    if (face && !cascade_->align_faces && loaded_model_.is_first_to_align()) {
      log::info(
          "{} gets each face aligned by its five keypoints, as ArcFace does; `align_faces = false` under "
          "[[model.then]] changes that",
          cascade_->name);
    }
    if (const auto warp = face ? face : warp_for(object, picture, *cascade_, *plan)) {
      give_warped_picture(crop, *warp, whole.result.timing);
      copied_pixels += std::int64_t{warp->size.width} * warp->size.height;
    } else {
      crop.region = region_of(object.box, cascade_->margin, picture);
    }
    crops.push_back({std::move(crop), &whole, &object});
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
    if (job->error) continue;
    try {
      if (job->input.picture.empty())
        fail_usage("a cascade cuts its crops from a picture; give one, not tensors");
      return_to_whole_picture(*job);  // A crop of a crop is cut from the source, at its full resolution.
      for (Detection& object : job->result.detections) {
        if (is_followed(object, *job, *cascade_)) about(cascade_->name, [&] { add_crop(*job, object); });
        if (copied_pixels > most_copied_pixels) run_crops();
      }
    } catch (const std::exception&) {
      job->error = std::current_exception();
    }
  }
  run_crops();
}

}  // namespace inferry::predict
