// Heat maps, feature maps and detectors' grids have a map's shape too, so a reading takes one of these:
// - Class numbers: an ArgMax at the end; or without a graph, integers up to 255 in regions.
// - Probabilities: they add up to 1 in each cell.
// - Logits: the last layer is enlarged to the input's size, or narrows the channels of a graph that enlarges
//   its maps, or the labels fit; or without a graph, one channel leads over whole regions.
// - One subject: a last sigmoid that is mostly near 0 or 1, and not as a detector of text has it.
// - Depth: one channel after a ReLU, or a sigmoid times a distance; or values that are smooth and beyond 1.
// - A picture: it gives the test picture back.
#include "families/maps/map.h"

#include <cstdlib>

#include "config/recipe_keys.h"
#include "core/data/frame.h"
#include "core/error.h"

namespace inferry::families::maps {
namespace {

/// The axis of the rows. That of the columns follows it.
std::size_t row_axis(const Shape& shape, bool channels_last) {
  return shape.size() - (shape.size() == 4 && channels_last ? 3 : 2);
}

std::optional<MapShape> read_as(const Shape& shape, bool channels_last) {
  const auto is_sound = [](std::int64_t axis) { return axis >= 1 && axis < max_picture_side; };
  if (shape.size() < 2 || shape.size() > 4 || (shape.size() > 2 && shape[0] != 1) ||
      !std::ranges::all_of(shape, is_sound))
    return std::nullopt;
  const std::size_t rows = row_axis(shape, channels_last);
  return MapShape{{static_cast<int>(shape[rows + 1]), static_cast<int>(shape[rows])},
                  shape.size() == 4 ? static_cast<int>(shape[channels_last ? 3 : 1]) : 1,
                  channels_last};
}

}  // namespace

std::optional<MapShape> shape_of_maps(const ModelFacts& facts) {
  const Size input = facts.size;
  if (input == Size{} || facts.outputs.empty()) return std::nullopt;
  const Tensor& first = facts.outputs[0];
  if (std::ranges::count(facts.outputs, first.shape, &Tensor::shape) != std::ssize(facts.outputs))
    return std::nullopt;

  // Where both orders fit, as with 64 channels of 64x64 cells, it is that of the output or else of the input.
  const Layout usual = first.layout == Layout::any && facts.picture ? facts.picture->layout : first.layout;
  std::optional<MapShape> best;
  std::int64_t least = std::max(input.width, input.height);  // Strides round each side by less than a cell.
  for (const bool channels_last : {usual == Layout::nhwc, usual != Layout::nhwc}) {
    const std::optional<MapShape> shape = read_as(first.shape, channels_last);
    if (!shape || std::min(shape->grid.width, shape->grid.height) < 2) continue;
    const std::int64_t mismatch = std::abs(std::int64_t{shape->grid.width} * input.height -
                                           std::int64_t{shape->grid.height} * input.width);
    if (mismatch >= least) continue;
    least = mismatch;
    best = shape;
  }
  return best;
}

int picture_channels(const ModelFacts& facts) {
  if (!facts.picture || facts.picture->shape.size() != 4) return 3;
  return facts.picture->shape[facts.picture->layout == Layout::nhwc ? 3 : 1] == 1 ? 1 : 3;
}

Map::Map(const Tensor& tensor, const MapShape& shape) {
  const std::optional<MapShape> own = read_as(tensor.shape, shape.channels_last);
  if (!own || own->channels != shape.channels)
    fail("it gave {}, which is no map of {} channels; use --task raw", describe(tensor), shape.channels);
  const std::size_t rows = row_axis(tensor.shape, shape.channels_last);
  grid = own->grid;
  values = kernels::Matrix::of(tensor, tensor.shape.size() < 4 ? 0 : (shape.channels_last ? 3 : 1), rows,
                               rows + 1);
  values.channels = shape.channels;
}

void fail_on_non_finite() {
  fail(
      "the model gave a value that is infinite or not a number; check --mean and --std, or try another "
      "precision or runtime");
}

bool is_open_to(TaskKind task, const Recipe& stated) {
  return !stated.head && (stated.task ? stated.task == task : stated.outputs.empty());
}

Recipe normalisation_of(const Recipe& stated, const Recipe& usual) {
  return {.mean = stated.mean ? stated.mean : usual.mean, .std = stated.std ? stated.std : usual.std};
}

void assume_picture(const ModelFacts& facts, const Recipe& stated, const Recipe& usual,
                    std::string_view reading, std::string_view range, Match& match) {
  fill_from(match.defaults, {.resize = Resize::stretch, .mean = usual.mean, .std = usual.std});
  const bool is_grey = picture_channels(facts) == 1;
  const bool assumes_order = !is_grey && !stated.color;
  if (!stated.std) {
    match.assumptions.push_back(fmt::format(
        "is read as giving {}, and gets {} {}; {}--mean and --std change that", reading,
        assumes_order ? "RGB" : (is_grey ? "grey" : "pixels"), range, assumes_order ? "--color, " : ""));
  } else if (assumes_order) {
    match.assumptions.push_back(
        fmt::format("is read as giving {}, and gets RGB; --color changes that", reading));
  }
}

}  // namespace inferry::families::maps
