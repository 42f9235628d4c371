// What the models of text share: how they take pictures, and pictures of writing to probe them with.
#pragma once

#include "families/recognition/family.h"

namespace inferry::families::text {

/// The input of PP-OCR's recogniser.
inline constexpr Size usual_line{320, 48};

/// Whether a classifier's input is that of a line, and no photo's.
inline bool is_line(Size input) { return input.width >= 3 * input.height; }

/// Whether its strides halve the rows and keep the columns, as those in a backbone for text do.
bool halves_rows(const graph::Operation& operation);

/// How dark a picture is at a pixel, from 0 to 1.
using Ink = std::function<float(float x, float y)>;

/// Capitals from `left` to at most `right`, in pixels.
struct Line {
  float left;
  float right;
  float top;
  float height;

  float operator()(float x, float y) const;
};

/// A line that fills a picture of that size, as a detector would crop it.
Line line_across(Size size);

/// The only output for that picture, normalised as `recipe` says. Empty if the model does not run at that
/// size.
std::optional<Tensor> answer_to(const Ink& ink, Size size, const ModelFacts& facts, const Recipe& recipe);

/// PaddleOCR's BGR from -1 to 1.
Recipe paddle_range();

/// The same for a line: as high as the input, from its left, and padded with what becomes 0.
Recipe line_picture();

/// Announces the match's colour order and range, unless the user stated them.
void assume_range(std::string_view kind, const Recipe& stated, Match& match);

/// The sides that the model fixes, and those of `wanted` where it leaves them open.
Size size_where_open(const ModelFacts& facts, Size wanted);

/// The axes that are longer than 1.
std::vector<std::size_t> long_axes(const Tensor& tensor);

}  // namespace inferry::families::text
