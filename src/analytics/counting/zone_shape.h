#pragma once

#include "analytics/geometry/anchor.h"
#include "analytics/geometry/polygon.h"

namespace inferry::pipeline {

/// Near a zone's edge, jitter decides on which side a box is.
enum class Whereabouts { outside, just_outside, just_inside, inside };

/// The zone's sides along the picture's border are no edges, for nothing is seen beyond them.
Whereabouts whereabouts_of(const Box& box, CountBy part, const Polygon& zone, Size picture);

}  // namespace inferry::pipeline
