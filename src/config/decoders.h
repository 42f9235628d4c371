#pragma once

#include <array>
#include <string_view>

namespace inferry {

/// What a user may ask for. The hardware stands in the order that "auto" tries it.
inline constexpr std::array<std::string_view, 7> decoder_names{"auto",  "software", "rkmpp", "jetson",
                                                               "nvdec", "vaapi",    "v4l2"};

}  // namespace inferry
