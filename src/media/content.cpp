#include "media/content.h"

#include <algorithm>

#include "core/error.h"
#include "inferry/extensions.h"
#include "media/pictures/picture_format.h"

namespace inferry::media {
namespace {

bool has_extension(const fs::path& path, std::initializer_list<std::string_view> extensions) {
  return std::ranges::count(extensions, extension_of(path)) > 0;
}

/// A pipe may bring fewer bytes at first than tell a format. A list's writer may be waiting after a line.
std::string head_of(ByteStream& stream) {
  const auto is_enough = [](std::string_view head) {
    return head.size() >= magic_size || (head.ends_with('\n') && !head.starts_with("\x89"));
  };
  while (!is_enough(stream.peek()) && stream.peek_further(stream.peek().size() + 1)) {
  }
  return std::string(stream.peek().substr(0, 4096));
}

/// Pictures that follow each other are a video, unless the file's name says that it is one picture.
bool is_one_picture(ByteStream& stream, PictureFormat format) {
  if (stream.size() && has_image_extension(stream.name())) return true;
  if (format == PictureFormat::pnm) return stream.size().has_value();
  if (format == PictureFormat::tiff || format == PictureFormat::heif) return true;
  constexpr std::size_t most_bytes = 256'000'000;
  constexpr std::chrono::milliseconds patience(250);
  for (std::size_t had = 0; (had = stream.peek().size()) < most_bytes;) {
    const bool goes_on = stream.peek_further(2 * had, patience);
    const PictureCount count = count_pictures(stream.peek(), format);
    if (count == PictureCount::several) return false;
    if (!goes_on) return true;
    // Its writer has sent a picture and stays, as a slow camera does.
    if (count == PictureCount::one && stream.peek().size() == had) return false;
  }
  return true;
}

bool is_text(std::string_view head) {
  if (head.starts_with("\xFF\xFE") && head.size() > 3 && head[3] == '\0')
    return true;  // MPEG audio starts alike.
  if (head.starts_with("\xFE\xFF")) return true;
  if (head.empty() || head.starts_with("YUV4MPEG2") || head.starts_with("--")) return false;
  return std::ranges::none_of(head, [](unsigned char c) { return c < ' ' && std::isspace(c) == 0; });
}

}  // namespace

Content sniff_content(ByteStream& stream) {
  const std::string head = head_of(stream);
  if (const std::optional<PictureFormat> format = picture_format_of(head))
    return is_one_picture(stream, *format) ? Content::image : Content::stream;
  // Piped in, it would otherwise pass for a list of files.
  const std::string_view text = std::string_view(head).substr(head.starts_with("\xEF\xBB\xBF") ? 3 : 0);
  if (text.starts_with("#EXTM3U") || text.starts_with("ffconcat ")) about(stream.name(), fail_on_playlist);
  if (head.starts_with("\x93NUMPY") || head.starts_with("PK\3\4")) return Content::tensors;
  return is_text(head) ? Content::text : Content::stream;
}

void fail_on_playlist() {
  fail("it is a playlist, and inferry opens only what it is given; name the videos, or the stream's address");
}

bool has_image_extension(const fs::path& path) {
  return std::ranges::count(detail::picture_extensions, extension_of(path)) > 0;
}

bool has_video_extension(const fs::path& path) {
  return std::ranges::count(detail::video_extensions, extension_of(path)) > 0;
}

bool has_audio_extension(const fs::path& path) {
  return has_extension(path, {".wav", ".flac", ".mp3", ".ogg", ".opus", ".m4a", ".aac", ".aiff", ".wma"});
}

bool has_tensor_extension(const fs::path& path) { return has_extension(path, {".npy", ".npz"}); }

}  // namespace inferry::media
