// What SSD and RetinaFace share: scores that begin with the background's, and boxes as offsets from priors.
#pragma once

#include "families/grids/attempt.h"

namespace inferry::families::grids {

/// Priors that a table's number of rows gives away.
struct Priors {
  std::string_view family;
  std::vector<Grid> grids;
  std::vector<float> sides;  ///< In pixels, of each grid's squares in turn.
};

const Priors& ultraface_priors();
const Priors& retinaface_priors();

/// Whether the rows are a softmax's results or inputs, and most choose their first column.
bool has_background_first(const Parts& scores);

/// Whether boxes are offsets, which scatter around zero wherever their cells are.
bool are_offsets(const Parts& boxes);

/// For slices that begin with all scores and the boxes: settles the activation, and drops the background from
/// the first slice. All scores become the third.
Coding without_background(Attempt& attempt);

/// Has the coding read boxes, and landmarks if the match has any, as offsets from the priors or the stated
/// anchors. With `fills_picture`, cells divide the picture evenly and no prior is larger; else they are a
/// stride apart.
void use_priors(Attempt& attempt, const Priors& priors, bool fills_picture, Coding& coding);

}  // namespace inferry::families::grids
