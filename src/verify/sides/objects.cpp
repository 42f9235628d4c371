#include "verify/sides/objects.h"

#include <cmath>

#include "core/error.h"
#include "predict/cascade/following.h"

namespace inferry::verification {
namespace {

/// Null if the record has none.
const Result* result_for(const Sample& sample, const Record& record) {
  const auto plain = record.answers.find("");
  if (plain == record.answers.end()) return nullptr;
  const auto answer = plain->second.find(sample.id);
  return answer == plain->second.end() ? nullptr : &answer->second.result;
}

/// As a saved reference holds it, so that the same crop is cut when that is read.
Detection as_it_is_saved(Detection object) {
  const auto shorten = [](auto&... values) {
    ((values = static_cast<float>(std::round(values * 100.0) / 100)), ...);
  };
  shorten(object.box.x1, object.box.y1, object.box.x2, object.box.y2);
  for (auto& corner : object.corners) shorten(corner[0], corner[1]);
  for (Keypoint& point : object.keypoints) shorten(point.x, point.y);
  object.mask.reset();
  return object;
}

}  // namespace

Samples objects_found_in(const Samples& samples, const Record& reference) {
  Samples objects;
  for (const Sample& sample : samples) {
    const Result* result = result_for(sample, reference);
    for (std::size_t i = 0; result != nullptr && i < result->detections.size(); ++i) {
      const Detection& object = result->detections[i];
      if (object.score < reference.recipe.conf.value_or(0)) continue;
      if (result->size == Size{})
        fail_usage("a cascade cuts its crops from a picture; give one, not tensors");
      objects.push_back({.source = sample.source,
                         .frame = sample.frame,
                         .id = fmt::format("{}#{}", sample.id, i),
                         .load = sample.load,
                         .object = as_it_is_saved(object)});
    }
  }
  return objects;
}

Samples objects_for(const CascadeOptions& options, Samples objects, const Record* saved, int limit) {
  std::erase_if(objects, [&](const Sample& sample) {
    return !predict::is_followed(*sample.object, options) ||
           (saved != nullptr && result_for(sample, *saved) == nullptr);
  });
  Samples taken;
  for (std::int64_t i = 0; i < std::ssize(objects); ++i) {
    if (saved != nullptr || is_picked(i, std::ssize(objects), limit))
      taken.emplace_back(std::move(objects[i])).cascade = options;
  }
  if (taken.empty()) {
    fail(
        "the reference {} no object for {} in these inputs, so they prove nothing of it; give other "
        "pictures, or "
        "check its `on` and `min_size`",
        saved != nullptr ? "was saved with" : "finds", options.name);
  }
  return taken;
}

void add_classes(const Record& follower, const std::string& name, Samples& objects) {
  for (Sample& sample : objects) {
    if (const Result* result = result_for(sample, follower))
      sample.object->then.push_back({.model = name, .task = result->task, .classes = result->classes});
  }
}

}  // namespace inferry::verification
