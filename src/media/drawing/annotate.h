#pragma once

#include "inferry/result.h"

namespace inferry {

inline bool can_be_drawn(const Result& result) { return result.map || !result.picture.empty(); }

/// That of the result's map, or else of its upright picture.
inline Size annotated_size(const Result& result) {
  return result.map ? result.map->size() : result.picture.upright_size();
}

/// The result's map, or else its picture, as upright RGB of `size`, with the rest of the result drawn on it.
/// One of another shape gets black bars.
Frame annotated(const Result& result, Size size);

}  // namespace inferry
