#pragma once

#include "inferry/frame.h"
#include "io/byte_stream.h"

namespace inferry::media {

/// Decodes a picture of any format, by its content.
Frame read_image(ByteStream stream);

/// Likewise, from the bytes of its file.
Frame read_picture(std::string_view file);

/// As JPEG or PNG, by the name's extension.
std::string encode_image(const fs::path& name, const Frame& rgb);

/// Likewise. The file appears whole or not at all.
void write_image(const fs::path& path, const Frame& rgb);

bool can_write_image(const fs::path& path);

}  // namespace inferry::media
