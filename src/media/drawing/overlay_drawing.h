#pragma once

#include "core/data/overlay.h"
#include "media/drawing/label_layout.h"

namespace inferry::media {

/// Its lines, zones and trails.
void draw_overlay(const detail::Overlay& overlay, const Painter& painter);

/// The names and counts of its lines and zones.
void label_overlay(const detail::Overlay& overlay, const Painter& painter, LabelLayout& labels);

}  // namespace inferry::media
