// Hides parts of pictures behind a few flat tiles. Unlike a blur, that leaves nothing to sharpen.
#pragma once

#include <span>

#include "inferry/recipe.h"

namespace inferry::predict {
class LoadedModel;
}

namespace inferry::pipeline {

/// A box is seldom tight around what it holds. `more` is a fraction of its sides.
Box area_to_hide(const Box& box, float more = 0);

/// The areas are in upright pixels. The pixels of `picture` stay as they are, since others share them.
Frame with_areas_hidden(const Frame& picture, std::span<const Box> areas);

/// Hides them in the result's map, which shows `seen` of the picture, and in the maps of its cascade.
void hide_in_maps(Result& result, const Box& seen, std::span<const Box> areas);

/// By name, also among its followers' classes, or by number among its own.
bool finds_class(predict::LoadedModel& model, const std::string& name);

/// Throws `UsageError` for a class that none of the models finds.
void check_hidden_classes(std::span<const std::string> classes,
                          std::span<predict::LoadedModel* const> models);

// For a request, which has no analytics.

/// What to ask of a detector with that recipe, so that its reply has all that might be an object.
Recipe asked_for_hiding(const Recipe& model);
Frame with_classes_hidden(const Frame& picture, std::span<const Result> results,
                          std::span<const std::string> classes);

}  // namespace inferry::pipeline
