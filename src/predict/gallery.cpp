#include "predict/gallery.h"

#include <algorithm>
#include <numeric>

#include "core/error.h"

namespace inferry::predict {
namespace {

float cosine_with_row(std::span<const float> embedding, const float* row) {
  // The compiler may not reorder one sum, but it makes vectors of these.
  constexpr std::size_t lanes = 8;
  std::array<float, lanes> sums{};
  std::size_t i = 0;
  for (; i + lanes <= embedding.size(); i += lanes) {
    for (std::size_t lane = 0; lane < lanes; ++lane) sums[lane] += embedding[i + lane] * row[i + lane];
  }
  for (; i < embedding.size(); ++i) sums[0] += embedding[i] * row[i];
  return std::min(std::accumulate(sums.begin(), sums.end(), 0.0F), 1.0F);
}

}  // namespace

std::vector<Classification> Gallery::match(std::span<const float> embedding, int top_k) const {
  if (embedding.size() * name_of_row.size() != embeddings.size()) {
    fail(
        "its embedding has {} numbers, unlike those of the gallery's photos; fix the model's size with "
        "--size",
        embedding.size());
  }
  const float least = options.min_similarity.value_or(default_min_similarity);
  std::vector<Classification> matches;
  for (std::size_t row = 0; row < name_of_row.size(); ++row) {
    const float cosine = cosine_with_row(embedding, embeddings.data() + row * embedding.size());
    if (!(cosine >= least)) continue;
    if (matches.empty() || matches.back().class_id != name_of_row[row])
      matches.push_back({.class_id = name_of_row[row], .score = cosine});
    matches.back().score = std::max(matches.back().score, cosine);
  }
  std::ranges::stable_sort(matches, std::greater{}, &Classification::score);
  matches.resize(std::min<std::size_t>(matches.size(), top_k));
  for (Classification& one : matches) one.label = names[one.class_id];
  return matches;
}

}  // namespace inferry::predict
