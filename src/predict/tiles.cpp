#include "predict/tiles.h"

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "families/text/rectangle.h"
#include "predict/seams.h"

namespace inferry::predict {
namespace {

void put_in_reading_order(std::vector<Detection>& lines) {
  using families::text::Point;
  std::vector<families::text::Rectangle> rectangles;
  for (const Detection& line : lines) {
    const auto corner = [&](std::size_t i) { return Point(line.corners.at(i)[0], line.corners.at(i)[1]); };
    const Point top = corner(1) - corner(0);
    rectangles.push_back({(corner(0) + corner(2)) / 2.0, std::polar(1.0, std::arg(top)), std::abs(top),
                          std::abs(corner(3) - corner(0))});
  }
  std::vector<Detection> unordered = std::exchange(lines, {});
  for (const std::size_t i : families::text::reading_order(rectangles))
    lines.push_back(std::move(unordered[i]));
}

}  // namespace

Tiles::Tiles(Job& whole) : whole_(whole) {
  if (whole.regions.size() > most_tiles + 1) {
    const Size size = whole.input.picture.upright_size();
    fail_usage("a picture of {}x{} would take more than {} tiles; give a larger --tile, or --tile auto",
               size.width, size.height, most_tiles);
  }
  for (const Rect& region : whole.regions)
    jobs_.push_back({.input = whole.input, .region = region, .also_report = whole.also_report});
}

bool Tiles::merge(const Recipe& recipe) {
  std::vector<std::vector<Detection>> found;
  Timing timing;
  for (Job& tile : jobs_) {
    if (tile.error) std::rethrow_exception(tile.error);
    timing += tile.result.timing;
    found.push_back(std::move(tile.result.detections));
    std::ranges::move(tile.candidates, std::back_inserter(whole_.candidates));
  }
  // A plugin's task shows only in what it finds.
  const auto finder =
      std::ranges::find_if(jobs_, [](const Job& tile) { return finds_objects(tile.result.task); });
  const TaskKind task = (finder != jobs_.end() ? *finder : jobs_[0]).result.task;
  Result& result = whole_.result = std::move(jobs_[0].result);
  whole_.seen = jobs_[0].seen;
  result.task = task;
  result.timing = timing;
  result.detections = merge_across_seams(whole_.regions, std::move(found), recipe);

  const auto count = std::ssize(result.detections);
  const bool overflows = count > recipe.max_detections.value_or(count);
  constexpr int usual_limit = 300;
  const bool loses = overflows && recipe.max_detections == usual_limit &&
                     result.detections[usual_limit].score > recipe.conf.value_or(0);
  if (overflows) result.detections.resize(*recipe.max_detections);
  if (recipe.head == Head::dbnet && recipe.task == TaskKind::obb) put_in_reading_order(result.detections);
  return loses;
}

}  // namespace inferry::predict
