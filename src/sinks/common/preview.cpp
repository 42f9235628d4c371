#include "sinks/common/preview.h"

#include "core/data/frame.h"
#include "core/data/overlay.h"
#include "media/drawing/annotate.h"
#include "media/pictures/jpeg.h"

namespace inferry::pipeline {
namespace {

/// Each model's result has its own trails, and all lines and zones with their counts so far.
void add_drawings(const std::shared_ptr<const detail::Overlay>& later, Result& merged) {
  if (!merged.overlay) {
    merged.overlay = later;
    return;
  }
  detail::Overlay& both = detail::Overlay::renew(merged);
  both.trails.insert(both.trails.end(), later->trails.begin(), later->trails.end());
  both.marks = later->marks;
}

}  // namespace

std::optional<Result> overlay_of(const Result& result, const Origin& origin) {
  if (&result != &origin.results.back() || result.picture.empty()) return std::nullopt;
  Result overlay{.time = result.time, .size = result.size};
  // A plugin or an application may be waiting to have its memory back.
  overlay.picture =
      origin.stream.is_feed() || result.attachment ? copy_frame(result.picture) : result.picture;
  for (const Result& each : origin.results) {
    overlay.detections.insert(overlay.detections.end(), each.detections.begin(), each.detections.end());
    overlay.classes.insert(overlay.classes.end(), each.classes.begin(), each.classes.end());
    overlay.segments.insert(overlay.segments.end(), each.segments.begin(), each.segments.end());
    if (!overlay.map) overlay.map = each.map;
    if (each.overlay) add_drawings(each.overlay, overlay);
    if (!has_field(each.task, ResultField::text)) continue;
    overlay.task = each.task;
    overlay.text = each.text;
  }
  return overlay;
}

std::string preview_jpeg(const Result& result, int longest_side) {
  const Size size = annotated_size(result);
  const int longest = std::max({size.width, size.height, longest_side});
  const auto shrunk = [&](int side) { return std::max(side * longest_side / longest, 1); };
  return media::encode_jpeg(annotated(result, {shrunk(size.width), shrunk(size.height)}));
}

}  // namespace inferry::pipeline
