// Shows a detector overlapping tiles beside the whole, so that small objects keep their pixels.
#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "pipeline/stages/filter.h"
#include "predict/tiles.h"

namespace inferry::pipeline {
namespace {

constexpr int least_tile_side = 32;
constexpr std::int64_t most_chosen_tiles = 32;

/// Tiles of one size along one axis, spread evenly from end to end.
struct TileAxis {
  TileAxis(int whole, int wanted, float overlap) : length(whole), side(std::min(wanted, whole)) {
    const int step = std::max(side - static_cast<int>(std::lround(overlap * static_cast<float>(side))), 1);
    count = 1 + (length - side + step - 1) / step;
  }

  int start(std::int64_t tile) const {
    return count == 1 ? 0 : static_cast<int>(tile * (length - side) / (count - 1));
  }

  int length;
  int side;
  std::int64_t count;
};

class Tile : public Filter {
 public:
  Tile(Size size, float overlap) : size_(size), overlap_(overlap) {}

  void cut(Size /*picture*/, const Recipe& model, std::vector<Rect>& regions) const override {
    const Rect whole = regions.at(0);
    if (!may_give_boxes(model) || whole.width < 1 || whole.height < 1) return;
    const Size size = size_ != Size{} ? size_ : chosen_size(whole, model.size.value_or(Size{640, 640}));
    const TileAxis across(whole.width, size.width, overlap_);
    const TileAxis down(whole.height, size.height, overlap_);
    // One more than the most is enough for the predictor to refuse them.
    const std::int64_t count = std::min<std::int64_t>(across.count * down.count, predict::most_tiles + 1);
    if (count == 1) return;
    for (std::int64_t i = 0; i < count; ++i) {
      regions.push_back({whole.x + across.start(i % across.count), whole.y + down.start(i / across.count),
                         across.side, down.side});
    }
  }

 private:
  /// The model's own, or as much larger as keeps the tiles few.
  Size chosen_size(const Rect& whole, Size model) const {
    // A picture that the model hardly shrinks gains nothing.
    if (4 * whole.width <= 5 * model.width && 4 * whole.height <= 5 * model.height)
      return {whole.width, whole.height};
    for (int eighths = 8;; ++eighths) {
      const Size size{model.width * eighths / 8, model.height * eighths / 8};
      if (TileAxis(whole.width, size.width, overlap_).count *
              TileAxis(whole.height, size.height, overlap_).count <=
          most_chosen_tiles)
        return size;
    }
  }

  Size size_;
  float overlap_;
};

FilterPtr open_tile(const FilterContext& context) {
  const SourceOptions& options = context.options;
  if (!options.tile) return nullptr;
  if (*options.tile != Size{} && std::min(options.tile->width, options.tile->height) < least_tile_side)
    fail_usage("a tile's sides must be {} pixels or more; give a larger --tile, or --tile auto",
               least_tile_side);
  if (!(options.tile_overlap >= 0.05F && options.tile_overlap <= 0.5F))
    fail_usage("tile_overlap is a fraction of a tile's side; give 0.05 to 0.5");
  bool has_detector = false;
  for (const Recipe* model : context.models) {
    if (!may_give_boxes(*model)) continue;
    if (!model->feedback.empty())
      fail_usage("tiles would mix up the state of a model with feedback; leave out --tile");
    has_detector = true;
  }
  if (!has_detector) {
    fail_usage("tiles need a model that gives boxes, but its task is {}; leave out --tile",
               task_info(context.models.at(0)->task.value()).name);
  }
  return std::make_unique<Tile>(*options.tile, options.tile_overlap);
}

}  // namespace

FilterFactory tile_filter() { return {open_tile}; }

}  // namespace inferry::pipeline
