#include "families/text/line_boxes.h"

#include "core/error.h"
#include "core/log.h"
#include "families/decoding/selection.h"
#include "families/text/writing.h"

namespace inferry::families::text {
namespace {

constexpr float pixel_threshold = 0.3F;
constexpr double growth = 1.6;
constexpr double thinnest_line = 3;

/// DB is trained on lines that were shrunk by a distance in proportion to their area over their perimeter.
Rectangle grown(Rectangle line) {
  const double both_sides = growth * line.width * line.height / (line.width + line.height);
  line.width += both_sides;
  line.height += both_sides;
  return line;
}

/// It is fitted anew, since stretching shears a rectangle that is not level.
Rectangle in_picture(const Rectangle& line, const ImageTransform& transform) {
  const Box& source = transform.source;
  const Rect& target = transform.target;
  std::vector<Point> corners;
  for (const Point corner : line.corners()) {
    corners.emplace_back(source.x1 + (corner.real() - target.x) * (source.x2 - source.x1) / target.width,
                         source.y1 + (corner.imag() - target.y) * (source.y2 - source.y1) / target.height);
  }
  std::ranges::sort(corners, {}, [](Point corner) { return std::pair{corner.imag(), corner.real()}; });
  return least_rectangle(corners);
}

bool is_in_padding(Point point, const Rect& target) {
  return point.real() < target.x || point.real() > target.x + target.width || point.imag() < target.y ||
         point.imag() > target.y + target.height;
}

void place(const Rectangle& line, Detection& detection) {
  detection.angle = static_cast<float>(std::arg(line.direction)) + 0;  // Never -0.
  for (const Point corner : line.corners())
    detection.corners.push_back({static_cast<float>(corner.real()), static_cast<float>(corner.imag())});
  const auto& at = detection.corners;
  const auto [x1, x2] = std::minmax({at[0][0], at[1][0], at[2][0], at[3][0]});
  const auto [y1, y2] = std::minmax({at[0][1], at[1][1], at[2][1], at[3][1]});
  detection.box = {x1, y1, x2, y2};
}

struct LineBoxes {
  Selection selection;
  bool has_logits;
  std::size_t limit;
  std::shared_ptr<std::atomic<bool>> has_told_of_limit = std::make_shared<std::atomic<bool>>();

  void operator()(std::span<const Tensor> outputs, const ImageTransform& transform, Result& result) const {
    const std::optional<ProbabilityMap> map = map_in(outputs[0], transform.tensor, has_logits);
    if (!map) {
      fail("it gave {} for an input of {}x{}, which is not one value a pixel; give a --size that it takes",
           describe(outputs[0]), transform.tensor.width, transform.tensor.height);
    }
    std::vector<std::pair<float, Rectangle>> found;
    for (const Region& region : map->regions(pixel_threshold)) {
      if (!selection.wants(region.score, 0)) continue;
      const Rectangle core = least_rectangle(region.outline);
      if (std::min(core.width, core.height) >= thinnest_line && !is_in_padding(core.centre, transform.target))
        found.emplace_back(std::min(region.score, 1.0F), core);
    }
    keep_best(found);

    std::vector<Rectangle> lines;
    lines.reserve(found.size());
    for (const auto& [score, core] : found) lines.push_back(in_picture(grown(core), transform).as_read());
    for (const std::size_t i : reading_order(lines)) {
      result.detections.push_back({selection.label(0), 0, found[i].first});
      place(lines[i], result.detections.back());
    }
  }

  void keep_best(std::vector<std::pair<float, Rectangle>>& found) const {
    if (found.size() <= limit) return;
    std::ranges::nth_element(found, found.begin() + static_cast<std::ptrdiff_t>(limit), std::greater{},
                             &std::pair<float, Rectangle>::first);
    found.resize(limit);
    if (limit == usual_line_limit && !has_told_of_limit->exchange(true))
      log::warning("a picture has over {} lines, and only the best are reported; raise --max-detections",
                   limit);
  }
};

}  // namespace

std::optional<ProbabilityMap> map_in(const Tensor& output, Size input, bool has_logits) {
  const std::vector<std::size_t> axes = long_axes(output);
  if (axes.size() != 2 || output.shape.size() < 3 || axes[1] != axes[0] + 1 ||
      output.shape[axes[0]] != input.height || output.shape[axes[1]] != input.width) {
    return std::nullopt;
  }
  return ProbabilityMap{kernels::Matrix::of(output, 0, axes[0], axes[1]), input, has_logits};
}

Decoder line_boxes(const Recipe& recipe) {
  return LineBoxes{Selection(recipe, 1), recipe.activation == Activation::sigmoid,
                   static_cast<std::size_t>(recipe.max_detections.value())};
}

}  // namespace inferry::families::text
