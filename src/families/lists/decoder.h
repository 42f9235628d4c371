#pragma once

#include "families/decoding/object_parts.h"
#include "families/lists/survey.h"

namespace inferry::families::lists {

/// All that is settled about a list when its model is opened.
struct ListForm {
  /// Several where the probe's rows were blank. The values of each picture then choose.
  std::vector<Columns> ways{};
  Numbers numbers{};
  ObjectParts parts{};  ///< They follow the sixth channel.
  bool has_corners = true;
  bool has_y_first = false;
  bool in_pixels = false;  ///< Else the first box in pixels settles it, since small numbers never can.
};

/// `classes` is how many the model has, or 0 if that is not known.
Decoder list_decoder(ListForm form, const Recipe& recipe, std::size_t classes);

/// The end of the error for boxes that are no corners, with the head that reads them.
std::string centres_and_their_head(const Columns& columns, bool in_pixels);

}  // namespace inferry::families::lists
