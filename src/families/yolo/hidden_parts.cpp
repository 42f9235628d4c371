// Whether channels that have the shape of scores hold an angle or keypoints.
#include <numbers>

#include "config/labels.h"
#include "families/yolo/probed.h"

namespace inferry::families::yolo {
namespace {

using kernels::Matrix;

/// Those of the aerial pictures that Ultralytics trains its oriented boxes on.
constexpr std::size_t dota_classes = 15;

/// The mean of the keypoints' x, or of their y.
float mean_along(int axis, const Matrix& parts, int numbers, std::int64_t cell) {
  Matrix values = parts.channel_range(axis, parts.channels / numbers);
  values.channel_stride *= numbers;
  return mean_of(values, cell);
}

}  // namespace

PartsClue Probed::angles() const {
  const bool is_raw = form_.box_channels > 4;
  const auto are_between = [&](float least, float most) {
    return always(
        [&](const Level& level, std::int64_t cell) { return is_between(level.parts, cell, least, most); });
  };
  const float most = is_raw ? 20 : 1.05F * std::numbers::pi_v<float>;
  if (!are_between(-most, most)) return PartsClue::none;
  if (is_raw && form_.apart == 1 && !arranged_.flat)
    return PartsClue::shown;  // Rockchip's list beside grids.
  if (is_raw != logits_ || (!is_raw && coding_.unit == BoxCoding::on_grid)) return PartsClue::none;
  if (!is_raw && form_.apart > 0 && is_sum(&Level::parts)) return PartsClue::none;
  if (!is_raw && !are_between(-0.02F, 1.1F)) return PartsClue::shown;

  if (labels_fit(stated_.labels, guess_.classes() + 1)) return PartsClue::none;

  // A grey picture has no objects, but each cell has an angle. So has each a class in a YOLOX.
  const auto share_above = [&](float times_the_best) {
    return share(samples_, [&](const Level& level, std::int64_t cell) {
      return best(level.parts, cell) > std::max(0.02F, times_the_best * best(level.scores, cell));
    });
  };
  if (share_above(5) > 0.5F)
    return is_raw || guess_.is_usual_v8() || guess_.classes() > 2 ? PartsClue::shown : PartsClue::none;
  if (is_raw || form_.apart > 0) return PartsClue::none;
  if (!guess_.is_usual_v8()) {  // A head with an objectness has this order of axes too.
    if (guess_.classes() != dota_classes) return PartsClue::none;
    return objects_lack_objectness() && only_objects_have_angles() ? PartsClue::shown : PartsClue::possible;
  }

  // What stands out less is an angle or one more class, as the number of classes suggests.
  const bool stands_out = guess_.classes() > 2 && share_above(1.5F) > 0.25F;
  if (!stands_out && !only_objects_have_angles()) return PartsClue::none;
  if (guess_.classes() == dota_classes || labels_fit(stated_.labels, guess_.classes()))
    return PartsClue::shown;
  return guess_.classes() + 1 == 80 || stated_.task || stated_.head ? PartsClue::none : PartsClue::unclear;
}

bool Probed::only_objects_have_angles() const {
  const float least = guess_.classes() == dota_classes ? 0.05F : 0.2F;
  bool any = false;
  for (const Level& level : arranged_.levels) {
    for (const kernels::Peak& peak : kernels::find_peaks(level.parts, least)) {
      if (!(best(level.scores, peak.cell) > object_score)) return false;
      any = true;
    }
  }
  return any;
}

bool Probed::objects_lack_objectness() const {
  return !objects_.empty() && typically([](const Level& level, std::int64_t cell) {
    return level.scores.at(cell, 0) < object_score;
  });
}

/// Small fractions pass for the scores of other classes, but those are no higher on an object than elsewhere,
/// and do not point at its middle.
PartsClue Probed::keypoints_among_scores(const KeypointCodings& codings) const {
  if (objects_.empty()) return PartsClue::fit;
  const auto height_of = [](const Level& level, std::int64_t cell) {
    return (mean_along(0, level.parts, 3, cell) + mean_along(1, level.parts, 3, cell)) / 2;
  };
  const auto stand_out = [&](float least) {
    const Test is_high = [&](const Level& level, std::int64_t cell) {
      return height_of(level, cell) > least;
    };
    return typically(is_high) && share(samples_, is_high) < 0.33F;
  };
  const bool are_central = typically([&](const Level& level, std::int64_t cell) {
    const auto is_central = [&](int axis, float low, float high) {
      const float mean = mean_along(axis, level.parts, 3, cell) * codings.at(level, cell, {}).scale[axis];
      return std::abs(mean - (low + high) / 2) < 0.4F * (high - low);
    };
    const Box box = decoded_box(level, cell);
    return is_central(0, box.x1, box.x2) && is_central(1, box.y1, box.y2);
  });
  if (are_central && stand_out(0.005F)) return PartsClue::shown;
  return stand_out(0.05F) && !stated_.task && !stated_.head ? PartsClue::unclear : PartsClue::fit;
}

PartsClue Probed::keypoints() const {
  const bool is_face = form_.head == Head::yolov5face;
  if (coding_.unit == BoxCoding::on_grid) {
    // A model of one class is sure of it everywhere, and landmarks lie on all sides of a cell.
    const bool has_landmarks =
        is_face && logits_ && typically([](const Level& level, std::int64_t cell) {
          return level.scores.at(cell, 0) > 0 && std::abs(mean_of(level.parts, cell)) < 1.5F;
        });
    return has_landmarks ? PartsClue::shown : PartsClue::none;
  }
  const int numbers = guess_.used.parts.keypoints.value()[1];
  const KeypointCodings codings(arranged_, form_, coding_, numbers, objects_, size_);
  if (codings.are_on_grid()) return PartsClue::none;
  const auto lie_within = [&](float margin) {
    return typically([&](const Level& level, std::int64_t cell) {
      const auto mean = [&](int axis) {
        return mean_along(axis, level.parts, numbers, cell) * codings.at(level, cell, {}).scale[axis];
      };
      const Box box = decoded_box(level, cell);
      return mean(0) > box.x1 - margin && mean(0) < box.x2 + margin && mean(1) > box.y1 - margin &&
             mean(1) < box.y2 + margin && mean(0) + mean(1) > 0;
    });
  };
  const auto side = static_cast<float>(std::max(size_.width, size_.height));
  const bool is_sure =
      typically([&](const Level& level, std::int64_t cell) { return best(level.scores, cell) > 0.5F; });
  if (is_face && is_sure && lie_within(0)) return PartsClue::shown;
  if (!lie_within(guess_.is_usual_v8() ? side : side / 8)) return PartsClue::none;
  return is_face ? PartsClue::fit : keypoints_among_scores(codings);
}

}  // namespace inferry::families::yolo
