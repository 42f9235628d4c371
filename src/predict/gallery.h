#pragma once

#include <span>

#include "inferry/model.h"

namespace inferry::predict {

/// The embeddings of named photos, which label those that are like them.
struct Gallery {
  static constexpr float default_min_similarity = 0.4F;

  /// The names whose likest photo is similar enough, with its cosine, the best first.
  std::vector<Classification> match(std::span<const float> embedding, int top_k) const;

  GalleryOptions options{};
  std::vector<std::filesystem::path> files{};  ///< All photos, whether they gave an embedding or not.
  std::vector<std::string> names{};
  std::vector<float> embeddings{};  ///< One row of unit length for each photo that gave one.
  std::vector<int> name_of_row{};   ///< Rising.
};

}  // namespace inferry::predict
