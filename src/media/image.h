#pragma once

#include "core/byte_stream.h"
#include "inferry/frame.h"

namespace inferry::media {

/// Decodes a picture of any format, by its content.
Frame read_image(ByteStream stream);

/// As JPEG or PNG, by the extension. The file appears whole or not at all.
void write_image(const fs::path& path, const Frame& rgb);

bool can_write_image(const fs::path& path);

}  // namespace inferry::media
