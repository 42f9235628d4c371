#pragma once

#include "predict/loaded_model.h"

namespace inferry {

/// Reads the folder's photos for each model of the cascade that gives embeddings; see `Model::with_gallery`.
predict::LoadedModel labelled_by_gallery(predict::LoadedModel model, const GalleryOptions& options);

}  // namespace inferry
