#pragma once

#include <array>
#include <cstdint>

namespace inferry::media {

using Color = std::array<std::uint8_t, 3>;

/// The first hundred classes have a colour each, and the lower their numbers the further apart those are.
/// All are light enough for black text.
Color color_of(int class_id);

}  // namespace inferry::media
