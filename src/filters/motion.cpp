// Holds back the frames that are like the last one which the model saw, so that slow movement adds up.
#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "core/data/places.h"
#include "core/error.h"
#include "filters/motion/plane_cells.h"
#include "pipeline/stages/filter.h"
#include "pipeline/stages/needs_tracks.h"

namespace inferry::pipeline {
namespace {

PlaneCells::Outline outline_of_mask(const PlaneCells::Outline& corners) {
  const auto is_within = [](const std::array<double, 2>& at) {
    return at[0] >= 0 && at[0] <= 1 && at[1] >= 0 && at[1] <= 1;
  };
  if (!std::ranges::all_of(corners, is_within))
    fail_usage("motion_mask takes fractions from 0 to 1; divide pixels by the picture's width and height");
  const Box hull = corners.empty() ? Box{} : hull_around(corners, {1, 1});
  if (hull.x1 == hull.x2 || hull.y1 == hull.y2)
    fail_usage("motion_mask encloses nothing; give two opposite corners, or those of a polygon");
  if (corners.size() > 2) return corners;
  return {corners[0], {corners[1][0], corners[0][1]}, corners[1], {corners[0][0], corners[1][1]}};
}

/// A look that misses a parked object is repeated until the next, which must come before the object is gone.
double seconds_between_looks(const SourceOptions& options) {
  if (!(options.motion_recheck >= 0)) fail_usage("motion_recheck cannot be negative");
  if (options.motion_recheck == 0) return HUGE_VAL;
  return std::min(options.motion_recheck,
                  needs_tracks(options) ? std::max(0.45 * options.gone_after, 0.5) : HUGE_VAL);
}

class MotionGate : public Filter {
 public:
  explicit MotionGate(const SourceOptions& options)
      : recheck_(seconds_between_looks(options)),
        looks_at_change_(needs_tracks(options) ? least_sightings : 1) {
    for (const auto& corners : options.motion_masks) masks_.push_back(outline_of_mask(corners));
  }

  bool passes(const Frame& picture, double time) override {
    try {
      check_frame(picture);
      return differs(picture.to_host(), time);
    } catch (const Error&) {
      planes_.clear();
      return true;  // The worker meets the same fault, and reports it.
    }
  }

 private:
  bool differs(const Frame& picture, double time) {
    const Form form{picture.format, picture.size, picture.orientation, picture.pixel_aspect};
    const bool is_new = std::exchange(form_, form) != form || planes_.empty();
    if (is_new) lay_out(picture);
    for (std::size_t i = 0; i < planes_.size(); ++i) planes_[i].read(picture.planes.at(i));
    if (is_new || planes_[0].empty() || std::ranges::any_of(planes_, &PlaneCells::has_changed))
      looks_left_ = looks_at_change_;
    if (looks_left_ == 0 && time >= looked_ && time - looked_ < recheck_) return false;
    looks_left_ = std::max(looks_left_ - 1, 0);
    for (PlaneCells& plane : planes_) plane.keep();
    looked_ = time;
    return true;
  }

  void lay_out(const Frame& picture) {
    std::vector<PlaneCells::Outline> stored = masks_;
    for (PlaneCells::Outline& mask : stored) {
      for (std::array<double, 2>& corner : mask) corner = as_stored(corner, picture.orientation);
    }
    planes_.clear();
    for (const PlaneFormat& format : plane_formats(picture.format)) {
      if (format.channels > 0) planes_.emplace_back(format, picture.size, stored);
    }
  }

  using Form = std::tuple<PixelFormat, Size, Orientation, double>;

  double recheck_;
  int looks_at_change_;  // Enough for what has come to appear, even if it then stands still.
  int looks_left_ = 0;
  std::vector<PlaneCells::Outline> masks_;
  Form form_;
  std::vector<PlaneCells> planes_;
  double looked_ = 0;
};

FilterPtr open_motion(const FilterContext& context) {
  return context.options.motion ? std::make_unique<MotionGate>(context.options) : nullptr;
}

}  // namespace

FilterFactory motion_filter() { return {open_motion}; }

}  // namespace inferry::pipeline
