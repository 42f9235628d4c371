#include "media/content.h"

#include <algorithm>

namespace inferry::media {
namespace {

using namespace std::string_view_literals;

bool has_extension(const fs::path& path, std::initializer_list<std::string_view> extensions) {
  return std::ranges::count(extensions, extension_of(path)) > 0;
}

bool is_image(std::string_view head) {
  const auto starts = [&](std::string_view magic) { return head.starts_with(magic); };
  const bool is_netpbm = head.size() > 3 && head[0] == 'P' && head[1] >= '1' && head[1] <= '7' &&
                         std::isspace(head[2] & 0x7F) != 0;
  const bool is_bmp = starts("BM") && head.size() > 18 && head[17] == '\0';
  const bool is_webp = starts("RIFF") && head.size() > 12 && head.substr(8, 4) == "WEBP";
  return is_netpbm || is_bmp || is_webp ||
         std::ranges::any_of(std::array{"\xFF\xD8\xFF"sv, "\x89PNG"sv, "II*\0"sv, "MM\0*"sv}, starts);
}

/// Pictures that follow each other, in a pipe or under the name .mjpeg, are a video.
bool is_one_picture(ByteStream& stream) {
  if (stream.size()) return !has_extension(stream.name(), {".mjpeg", ".mjpg"});
  const std::string head(stream.peek().substr(0, 8));
  const bool may_go_on = head.starts_with("\xFF\xD8") || head.starts_with("\x89PNG") || head.starts_with('P');
  const std::optional<std::string> whole =
      stream.spool(may_go_on ? std::chrono::milliseconds(250) : std::chrono::hours(1));
  if (!whole || head.starts_with('P')) return false;
  if (head.starts_with("\x89PNG")) return whole->find(head, 1) == std::string::npos;
  // Phones append further views to one photo, and say so in an MPF segment.
  return !may_go_on || whole->find("\xFF\xD9\xFF\xD8") == std::string::npos ||
         whole->find("MPF\0"sv) < 200'000;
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
  const std::string head(stream.peek());
  if (is_image(head)) return is_one_picture(stream) ? Content::image : Content::stream;
  if (head.starts_with("\x93NUMPY") || head.starts_with("PK\3\4")) return Content::tensors;
  return is_text(head) ? Content::text : Content::stream;
}

bool has_image_extension(const fs::path& path) {
  return has_extension(path, {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pnm",
                              ".ppm", ".pgm", ".pbm", ".avif", ".heic", ".jp2", ".tga"});
}

bool has_video_extension(const fs::path& path) {
  return has_extension(
      path, {".mp4", ".m4v", ".mov",  ".mkv",  ".webm", ".avi",  ".ts",  ".mts",  ".mpg",   ".mpeg",
             ".flv", ".wmv", ".gif",  ".h264", ".264",  ".h265", ".265", ".hevc", ".mjpeg", ".mjpg",
             ".y4m", ".3gp", ".m2ts", ".mxf",  ".ogv",  ".vob",  ".asf", ".dav"});
}

bool has_audio_extension(const fs::path& path) {
  return has_extension(path, {".wav", ".flac", ".mp3", ".ogg", ".opus", ".m4a", ".aac", ".aiff", ".wma"});
}

bool has_tensor_extension(const fs::path& path) { return has_extension(path, {".npy", ".npz"}); }

}  // namespace inferry::media
