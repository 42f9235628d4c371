#pragma once

#include <functional>
#include <set>

#include "core/data/image_transform.h"
#include "inferry/model.h"

namespace inferry::verification {

/// One input that both sides are asked about.
struct Sample {
  std::string source{};
  std::int64_t frame = 0;
  std::string id{};  ///< From the file's content. Saved references hold it, so its form never changes.
  std::function<Input()> load{};
  int crop = 0;  ///< Which part of the picture; 0 for the whole.

  /// For a later model of a cascade: each side cuts this object's crop, as the options say.
  std::optional<Detection> object{};
  CascadeOptions cascade{};

  std::optional<Rect> region(Size picture) const;
};

using Samples = std::vector<Sample>;

/// So many samples are enough to tell a fault from noise.
inline constexpr std::size_t enough_samples = 8;

/// At most `limit` inputs for `model` from each source, spread evenly over it. Where a source has more files,
/// and some of them have samples among the `saved` ids, it is those that are taken.
Samples read_samples(const std::vector<std::string>& sources, const Model& model, int limit,
                     const std::set<std::string>& saved);

/// Whether `index` is among `limit` that are spread evenly over `count`.
constexpr bool is_picked(std::int64_t index, std::int64_t count, std::int64_t limit) {
  return count <= limit || index * limit % count < limit;
}

/// Crops that bring too few pictures up to `enough_samples`.
Samples crops_of(const Samples& whole);

}  // namespace inferry::verification
