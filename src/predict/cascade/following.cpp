#include "predict/cascade/following.h"

#include <algorithm>
#include <utility>

#include "core/data/device_pixels.h"
#include "families/decoding/selection.h"
#include "families/maps/resampling.h"
#include "predict/cascade/crops.h"
#include "predict/cascade/faces.h"

namespace inferry::predict {
namespace {

/// By the word of another follower, such as PP-OCR's direction classifier, and with PP-OCR's threshold.
bool is_upside_down(const Detection& object) {
  return std::ranges::any_of(object.then, [](const Detection::Crop& other) {
    return other.task == TaskKind::classify && !other.classes.empty() && other.classes[0].label == "180" &&
           other.classes[0].score > 0.9F;
  });
}

/// Empty unless the object is a face, and the follower takes those aligned.
std::optional<kernels::Warp> face_warp_for(const Detection& object, const CascadeOptions& options,
                                           const Plan& follower) {
  if (!options.align_faces.value_or(has_field(follower.recipe.task.value(), ResultField::embedding)))
    return std::nullopt;
  return aligned_face(object.keypoints, follower.size_for(arcface_size), options.margin);
}

/// Empty where the follower can read its crop straight from the picture.
std::optional<kernels::Warp> warp_for(const Detection& object, Size picture, const CascadeOptions& options,
                                      const Plan& follower) {
  const bool turns = has_field(follower.recipe.task.value(), ResultField::text) && is_upside_down(object);
  if (object.corners.empty() && !turns) return std::nullopt;
  kernels::Warp warp = upright_crop_of(object, options.margin, picture);
  if (!follower.task.prepares) warp = reduced_for(warp, follower.size_for(warp.size));
  return turns ? warp.upside_down() : warp;
}

/// Those of the part of the crop that the follower saw, which is less than all with `resize = "crop"`.
std::vector<std::array<float, 2>> corners_seen(const kernels::Warp& crop, const Plan& follower) {
  Rect seen{0, 0, crop.size.width, crop.size.height};
  if (!follower.task.prepares) {
    seen = families::maps::seen_part(
        ImageTransform::from_recipe(follower.recipe, crop.size, follower.size_for(crop.size)));
  }
  const auto corner = [&](int right, int down) {
    const kernels::Warp::Point place = crop.to_picture(seen.x + right, seen.y + down);
    return std::array{static_cast<float>(place.real()), static_cast<float>(place.imag())};
  };
  return {corner(0, 0), corner(seen.width, 0), corner(seen.width, seen.height), corner(0, seen.height)};
}

}  // namespace

bool is_followed(const Detection& object, const CascadeOptions& options) {
  // By its label, and not by the recipe's list, since a plugin may name what it finds.
  return families::is_wanted(object.label, object.class_id, options.on) &&
         is_large_enough(object, options.min_size);
}

bool cut_crop(Job& job, const Detection& object, const CascadeOptions& options, const Plan& follower) {
  const Frame whole = job.input.picture;
  const Size picture = whole.upright_size();
  const std::optional<kernels::Warp> face = face_warp_for(object, options, follower);
  const std::optional<kernels::Warp> warp = face ? face : warp_for(object, picture, options, follower);
  if (warp) {
    job.input.picture = counted_as_copy(kernels::warp_picture(whole, *warp));
    job.result.timing.copied_bytes += take_copied_bytes(whole);
  } else {
    job.region = region_of(object.box, options.margin, picture);
  }
  const kernels::Warp crop = warp ? *warp : upright_crop_of(object, options.margin, picture);
  job.unwarp = [whole, crop, &follower](Job& done) {
    done.input.picture = done.result.picture = whole;
    if (done.error) return;
    if (!done.region) map_to_picture(crop, whole.upright_size(), done.result);
    if (done.result.map) done.result.map->corners = corners_seen(crop, follower);
  };
  return face.has_value();
}

void return_to_whole_picture(Job& job) {
  if (job.unwarp) std::exchange(job.unwarp, nullptr)(job);
}

Detection::Crop as_crop(const std::string& model, Result found) {
  return {model,
          std::move(found.runtime),
          found.task,
          std::move(found.detections),
          std::move(found.classes),
          std::move(found.outputs),
          std::move(found.custom),
          std::move(found.embedding),
          std::move(found.segments),
          std::move(found.map),
          std::move(found.text),
          found.score};
}

}  // namespace inferry::predict
