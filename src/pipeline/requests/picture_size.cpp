#include "pipeline/requests/picture_size.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>

#include "core/text.h"
#include "io/bytes.h"
#include "media/pictures/picture_format.h"
#include "media/pictures/tiff.h"

namespace inferry::pipeline {
namespace {

using media::Part;

/// Of two sides that follow each other.
double area_at(std::string_view bytes, std::size_t at, std::size_t size, ByteOrder order, double added = 0) {
  return (static_cast<double>(number_at(bytes, at, size, order)) + added) *
         (static_cast<double>(number_at(bytes, at + size, size, order)) + added);
}

double largest_area(const std::vector<Part>& parts, double (*area_of)(const Part&)) {
  double largest = 0;
  for (const Part& part : parts) largest = std::max(largest, area_of(part));
  return largest;
}

double area_in_jpeg(const Part& segment) {
  const auto marker = static_cast<unsigned char>(segment.type[0]);
  const bool is_table = marker == 0xC4 || marker == 0xC8 || marker == 0xCC;
  const bool starts_frame = (marker >> 4U == 0xC && !is_table) || marker == 0xF7;
  return starts_frame ? area_at(segment.data, 1, 2, ByteOrder::big) : 0;
}

double area_in_png(const Part& chunk) {
  return chunk.type == "IHDR" ? area_at(chunk.data, 0, 4, ByteOrder::big) : 0;
}

double area_in_webp(const Part& chunk) {
  constexpr std::uint64_t side = 0x3FFF;
  if (chunk.type == "VP8X") return area_at(chunk.data, 4, 3, ByteOrder::little, 1);
  if (chunk.type == "VP8L") {
    const std::uint64_t bits = number_at(chunk.data, 1, 4, ByteOrder::little);
    return static_cast<double>(((bits & side) + 1) * ((bits >> 14U & side) + 1));
  }
  const std::uint64_t bits = chunk.type == "VP8 " ? number_at(chunk.data, 6, 4, ByteOrder::little) : 0;
  return static_cast<double>((bits & side) * (bits >> 16U & side));
}

double area_of_heif(std::string_view file) {
  const auto inner = [](std::string_view parent, std::string_view type) {
    return media::find_part(media::heif_boxes(parent), type).value_or("");
  };
  const std::string_view properties = inner(inner(slice(inner(file, "meta"), 4), "iprp"), "ipco");
  return largest_area(media::heif_boxes(properties), [](const Part& box) {
    return box.type == "ispe" ? area_at(box.data, 4, 4, ByteOrder::big) : 0;
  });
}

double area_of_bmp(std::string_view file) {
  constexpr std::uint64_t oldest_header = 12;
  if (number_at(file, 14, 4, ByteOrder::little) == oldest_header)
    return area_at(file, 18, 2, ByteOrder::little);
  const auto side = [&](std::size_t at) {
    return std::abs(
        static_cast<double>(static_cast<std::int32_t>(number_at(file, at, 4, ByteOrder::little))));
  };
  return side(18) * side(22);
}

double area_of_tiff(std::string_view file) {
  using Tags = media::TiffTags;
  const Tags tags(file);
  const auto side = [&](Tags::Tag tag) { return static_cast<double>(tags.number(tag).value_or(0)); };
  const double whole = side(Tags::width) * side(Tags::height);
  return whole > 0 ? std::max(whole, side(Tags::tile_width) * side(Tags::tile_height)) : 0;
}

std::string_view pop_pnm_word(std::string_view& header) {
  constexpr std::string_view spaces = " \t\r\n";
  while ((header = slice(header, header.find_first_not_of(spaces))).starts_with('#'))
    header = slice(header, header.find('\n'));
  const std::string_view word = header.substr(0, header.find_first_of(spaces));
  header.remove_prefix(word.size());
  return word;
}

double area_of_pnm(std::string_view header) {
  const auto side = [&] { return parse_number<std::uint32_t>(pop_pnm_word(header)).value_or(0) * 1.0; };
  if (pop_pnm_word(header) != "P7") {
    const double width = side();
    return width * side();
  }
  std::array<double, 2> sides{};
  for (std::string_view key; !(key = pop_pnm_word(header)).empty() && key != "ENDHDR";) {
    if (key == "WIDTH") sides[0] = std::max(sides[0], side());
    if (key == "HEIGHT") sides[1] = std::max(sides[1], side());
  }
  return sides[0] * sides[1];
}

}  // namespace

std::optional<double> pixels_claimed_by(std::string_view file) {
  using media::PictureFormat;
  const std::optional<PictureFormat> format = media::picture_format_of(file);
  if (!format) return std::nullopt;
  // These formats tell their size first. In a JPEG, megabytes of a phone's depth map may come before it.
  const std::string_view head = file.substr(0, std::size_t{1} << 20U);
  switch (*format) {
    case PictureFormat::jpeg: return largest_area(media::jpeg_segments(file, '\xDA'), area_in_jpeg);
    case PictureFormat::png: return largest_area(media::png_chunks(head), area_in_png);
    case PictureFormat::webp: return largest_area(media::webp_chunks(file), area_in_webp);
    case PictureFormat::bmp: return area_of_bmp(file);
    case PictureFormat::tiff: return area_of_tiff(file);
    case PictureFormat::pnm: return area_of_pnm(head);
    case PictureFormat::gif: return area_at(file, 6, 2, ByteOrder::little);
    case PictureFormat::heif: return area_of_heif(file);
  }
  return std::nullopt;
}

}  // namespace inferry::pipeline
