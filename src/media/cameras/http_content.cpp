#include "media/cameras/http_content.h"

#include "io/bytes.h"
#include "io/net/http_reader.h"
#include "media/content.h"
#include "media/pictures/picture_format.h"

namespace inferry::media {
namespace {

fs::path name_of(const HttpReader& http) { return http.address().substr(0, http.address().find('?')); }

/// Pictures that follow each other are a video, unless a file's name says that it is one picture.
bool is_one_picture(HttpReader& http, PictureFormat format) {
  constexpr std::size_t most_bytes = 256'000'000;
  const bool is_named = http.size() && has_image_extension(name_of(http));
  const bool may_be_video = !is_named && format != PictureFormat::tiff && format != PictureFormat::heif;
  for (std::size_t had = 0; had < most_bytes;) {
    const std::size_t wanted = had + had / 4 + 1;
    const std::string_view bytes = http.peek(wanted);
    if (may_be_video && count_pictures(bytes, format) == PictureCount::several) return false;
    // A stream may break off in its first picture too.
    if (bytes.size() < wanted) return http.size() || http.failure().empty();
    had = bytes.size();
  }
  return false;
}

/// A live MP4 comes in fragments, which its index announces. Any other was whole before it was sent.
bool is_whole_mp4(HttpReader& http) {
  constexpr std::uint64_t most_bytes = std::uint64_t{32} << 20U;
  if (slice(http.peek(8), 4, 4) != "ftyp") return false;
  for (std::uint64_t at = 0; at < most_bytes;) {
    const std::string header(slice(http.peek(at + 8), at, 8));
    const std::uint64_t size = number_at(header, 0, 4, ByteOrder::big);
    if (header.ends_with("mdat")) return size != 0;
    if (size < 8 || size > most_bytes || header.ends_with("moof")) break;
    if (header.ends_with("moov")) {
      const std::string_view index = slice(http.peek(at + size), at + 8, size - 8);
      return index.size() == size - 8 && !find_part(heif_boxes(index), "mvex");
    }
    at += size;
  }
  return false;
}

}  // namespace

HttpContent sniff_content(HttpReader& http) {
  if (http.content_type().starts_with("multipart/")) return HttpContent::pictures;
  if (http.peek(magic_size).starts_with("#EXTM3U")) return HttpContent::playlist;
  if (http.content_type().starts_with("text/html")) return HttpContent::page;
  if (http.size()) http.take_as_file();
  const std::optional<PictureFormat> format = picture_format_of(http.peek(magic_size));
  if (format && is_one_picture(http, *format)) return HttpContent::picture;
  if (!http.size() && !is_whole_mp4(http)) return HttpContent::unknown;
  http.take_as_file();
  return HttpContent::file;
}

bool is_offered_as_media(const HttpReader& http) {
  const std::string& type = http.content_type();
  if (http.size() == 0 && !http.has_date()) return false;
  if (type.starts_with("video/") || type.starts_with("image/")) return true;
  return (type.empty() || type.ends_with("/octet-stream")) &&
         (has_video_extension(name_of(http)) || has_image_extension(name_of(http)));
}

}  // namespace inferry::media
