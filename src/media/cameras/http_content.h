#pragma once

namespace inferry {
class HttpReader;
}

namespace inferry::media {

/// `unknown` is a stream, unless its container turns out to state its length.
enum class HttpContent { page, playlist, pictures, picture, file, unknown };

/// What an answer holds, by its headers and its first bytes, which stay unread.
HttpContent sniff_content(HttpReader& http);

/// Whether the server offers it as a picture or a video. Cameras also answer a stream's address with excuses.
bool is_offered_as_media(const HttpReader& http);

}  // namespace inferry::media
