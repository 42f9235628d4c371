#include "media/pictures/picture_format.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "io/bytes.h"

namespace inferry::media {
namespace {

using namespace std::string_view_literals;
using enum ByteOrder;
using enum PictureCount;

constexpr std::size_t npos = std::string_view::npos;

/// A file of nothing but tiny parts would take several times its size as a list.
constexpr std::size_t most_parts = std::size_t{1} << 16U;

PictureCount count_in_gif(std::string_view file) {
  const auto byte = [&](std::size_t at) { return number_at(file, at, 1, little); };
  const auto palette_size = [](std::uint64_t flags) { return (flags & 0x80U) != 0 ? 6U << (flags & 7U) : 0; };
  bool has_picture = false;
  for (std::size_t at = 13 + palette_size(byte(10)); at < file.size(); ++at) {
    if (file[at] != ',' && file[at] != '!') return one;
    if (file[at] == ',' && std::exchange(has_picture, true)) return several;
    at += file[at] == ',' ? 11 + palette_size(byte(at + 9)) : 2;
    while (byte(at) != 0) at += byte(at) + 1;
  }
  return less_than_one;
}

/// Where the first picture ends, if that is known.
std::size_t end_of_first(std::string_view head, PictureFormat format) {
  const auto after = [&](const std::vector<Part>& parts, std::string_view last, std::size_t trailer) {
    return !parts.empty() && parts.back().type == last ? parts.back().data.data() - head.data() + trailer
                                                       : npos;
  };
  switch (format) {
    case PictureFormat::jpeg: return after(jpeg_segments(head, '\xD9'), "\xD9", 0);
    case PictureFormat::png: return after(png_chunks(head), "IEND", 4);
    case PictureFormat::bmp: return number_at(head, 2, 4, little) > 0 ? number_at(head, 2, 4, little) : npos;
    case PictureFormat::webp: return number_at(head, 4, 4, little) + 8;
    default: return npos;
  }
}

}  // namespace

std::optional<PictureFormat> picture_format_of(std::string_view head) {
  using enum PictureFormat;
  const auto starts = [&](std::string_view magic) { return head.starts_with(magic); };
  if (starts("\xFF\xD8\xFF")) return jpeg;
  if (starts("\x89PNG")) return png;
  if (starts("BM") && slice(head, 17, 1) == "\0"sv) return bmp;
  if (std::ranges::any_of(std::array{"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}, starts)) return tiff;
  if (starts("RIFF") && slice(head, 8, 4) == "WEBP") return webp;
  if (starts("GIF87a") || starts("GIF89a")) return gif;
  if (starts("P") && head.size() > 2 && head[1] >= '1' && head[1] <= '7' && std::isspace(head[2] & 0x7F) != 0)
    return pnm;
  if (std::ranges::count(std::array{"ftypavif"sv, "ftypheic"sv, "ftypheix"sv, "ftypmif1"sv},
                         slice(head, 4, 8)) > 0)
    return heif;
  return std::nullopt;
}

std::vector<Part> jpeg_segments(std::string_view file, char last) {
  std::vector<Part> segments;
  for (std::size_t at = 2; segments.size() < most_parts && (at = file.find('\xFF', at)) < file.size() - 1;) {
    const auto marker = static_cast<unsigned char>(file[++at]);
    const bool has_length = marker >= 0xC0 && marker < 0xFF && (marker < 0xD0 || marker > 0xD9);
    if (!has_length && file[at] != last) continue;
    const std::size_t length = has_length ? number_at(file, at + 1, 2, big) : 0;
    segments.push_back({file.substr(at, 1), slice(slice(file, at + 1, length), 2)});
    if (file[at] == last) break;
    at += 1 + length;
  }
  return segments;
}

std::vector<Part> png_chunks(std::string_view file) {
  std::vector<Part> chunks;
  for (std::size_t at = 8; at + 8 <= file.size(); at += 12 + chunks.back().data.size()) {
    chunks.push_back({file.substr(at + 4, 4), file.substr(at + 8, number_at(file, at, 4, big))});
    if (chunks.back().type == "IEND" || chunks.back().type[0] == '\0') break;
  }
  return chunks;
}

std::vector<Part> webp_chunks(std::string_view file) {
  std::vector<Part> chunks;
  for (std::size_t at = 12; chunks.size() < most_parts && at + 8 <= file.size() && file[at] != '\0';) {
    chunks.push_back({file.substr(at, 4), file.substr(at + 8, number_at(file, at + 4, 4, little))});
    at += 8 + (chunks.back().data.size() + 1) / 2 * 2;
  }
  return chunks;
}

std::vector<Part> heif_boxes(std::string_view parent) {
  std::vector<Part> boxes;
  for (std::size_t at = 0, size = 0; boxes.size() < most_parts && at + 8 <= parent.size(); at += size) {
    size = number_at(parent, at, 4, big);
    if (size < 8) break;  // Only the pixels, which come last, have a size of another kind.
    boxes.push_back({parent.substr(at + 4, 4), parent.substr(at + 8, size - 8)});
  }
  return boxes;
}

std::optional<std::string_view> find_part(const std::vector<Part>& parts, std::string_view type,
                                          std::string_view prefix) {
  for (const Part& part : parts) {
    if (part.type == type && part.data.starts_with(prefix)) return part.data.substr(prefix.size());
  }
  return std::nullopt;
}

PictureCount count_pictures(std::string_view head, PictureFormat format) {
  if (format == PictureFormat::gif) return count_in_gif(head);
  const std::size_t end = end_of_first(head, format);
  if (end > head.size()) return less_than_one;
  // Phones append further views to one photo, and say so in an MPF segment.
  if (format == PictureFormat::jpeg && find_part(jpeg_segments(head, '\xDA'), "\xE2", "MPF\0"sv)) return one;
  constexpr std::size_t widest_gap = 256;  // Cameras pad their pictures, or put a header before each.
  const std::string_view magic = head.substr(0, format == PictureFormat::bmp ? 2 : 4);
  return head.substr(end, widest_gap).find(magic) != npos ? several : one;
}

}  // namespace inferry::media
