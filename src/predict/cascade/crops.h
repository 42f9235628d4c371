// Where the crop of an object lies, and the way back from it to the whole picture.
#pragma once

#include "core/data/image_transform.h"
#include "kernels/warp.h"

namespace inferry::predict {

/// Whether the object is at least so many pixels wide and high; an oriented one, along its own sides.
bool is_large_enough(const Detection& object, float min_size);

/// Whole pixels, at least one, within the picture.
Rect region_of(const Box& box, float margin, Size picture);

/// The object, upright and at the picture's own scale. Without corners, that is its region.
kernels::Warp upright_crop_of(const Detection& object, float margin, Size picture);

/// The same crop, in no more than twice the pixels a side that a tensor of that size can take from it.
kernels::Warp reduced_for(const kernels::Warp& crop, Size tensor);

/// Moves what was found in a crop into the picture, where each box is an oriented one.
void map_to_picture(const kernels::Warp& crop, Size picture, Result& found);

}  // namespace inferry::predict
