// An output whose cells lie over the picture, as those of semantic masks, depth and made pictures do.
#pragma once

#include "families/recognition/family.h"
#include "kernels/matrix.h"

namespace inferry::families::maps {

struct MapShape {
  Size grid{};
  int channels = 1;
  bool channels_last = false;

  /// Whether a cell is at most that many of the input's pixels wide, give or take one cell.
  bool is_as_fine_as(int stride, Size input) const { return (grid.width + 1) * stride >= input.width; }
};

/// The shape that all outputs have, if it is [1,C,H,W], [1,H,W,C], [1,H,W] or [H,W] in the proportions of the
/// picture.
std::optional<MapShape> shape_of_maps(const ModelFacts& facts);

/// 1 or 3.
int picture_channels(const ModelFacts& facts);

struct Map {
  /// Throws unless the tensor has the channels of `shape`. Its grid may be another.
  Map(const Tensor& tensor, const MapShape& shape);

  float at(int x, int y, int channel) const { return values.at(std::int64_t{y} * grid.width + x, channel); }

  Size grid;
  kernels::Matrix values;  ///< Its cells go row by row.
};

[[noreturn]] void fail_on_non_finite();

/// Whether a family of maps may speak. Inner tensors that the user picked stay tensors, unless the task is
/// stated.
bool is_open_to(TaskKind task, const Recipe& stated);

/// The stated mean and deviation, or else those of `usual`.
Recipe normalisation_of(const Recipe& stated, const Recipe& usual);

/// Makes a stretched picture with the mean and deviation of `usual` the default, and announces what is not
/// stated. `reading` is such as "a depth map", and `range` such as "from 0 to 1".
void assume_picture(const ModelFacts& facts, const Recipe& stated, const Recipe& usual,
                    std::string_view reading, std::string_view range, Match& match);

/// Leaves it to the user to name the task.
inline void doubt(Match& match, std::string why) {
  match.clue = Clue::shape;
  match.doubt = std::move(why);
}

}  // namespace inferry::families::maps
