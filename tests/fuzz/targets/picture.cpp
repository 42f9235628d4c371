// The structure and tags of picture files, which are read before any decoder sees them.
#include "core/data/frame.h"
#include "fuzz/target.h"
#include "media/pictures/jpeg.h"
#include "media/pictures/jpeg_tiff.h"
#include "media/pictures/picture_format.h"
#include "media/pictures/picture_tags.h"
#include "media/pictures/tiff.h"

namespace inferry::fuzz {
namespace {

using namespace std::string_literals;
using media::TiffTags;

std::string big_endian(std::size_t number) {
  return {static_cast<char>(number >> 8U), static_cast<char>(number)};
}

std::string tiff(const std::map<TiffTags::Tag, std::size_t>& tags) {
  std::string file = "MM\0*\0\0\0\10"s + big_endian(tags.size());
  for (const auto& [tag, value] : tags)
    file += big_endian(tag) + "\0\3\0\0\0\1"s + big_endian(value) + "\0\0"s;
  return file + "\0\0\0\0"s;
}

std::string jpeg_tiff() {
  using enum TiffTags::Tag;
  constexpr int side = 8;
  constexpr std::size_t start = 128;
  const std::vector<std::uint8_t> pixels(std::size_t{3} * side * side, 100);
  const std::string strip = media::encode_jpeg(Frame::wrap(PixelFormat::rgb, pixels.data(), side, side));
  std::string file = tiff({{width, side},
                           {height, side},
                           {bits, 8},
                           {compression, 7},
                           {photometric, 6},
                           {strip_offsets, start},
                           {rows_per_strip, side},
                           {strip_sizes, strip.size()}});
  file.resize(start);
  return file + strip;
}

std::string box(const std::string& type, const std::string& data) {
  return "\0\0"s + big_endian(8 + data.size()) + type + data;
}

std::vector<std::string> seeds() {
  const std::string exif = tiff({{TiffTags::orientation, 6}});
  return {exif,
          jpeg_tiff(),
          "\xFF\xD8\xFF\xE1\0\42Exif\0\0"s + exif + "\xFF\xDA\0\2\xFF\0\xFF\xD9"s,
          "\x89PNG\r\n\32\n\0\0\0\32eXIf"s + exif + "crc.\0\0\0\0IENDcrc."s,
          "RIFF\46\0\0\0WEBPEXIF\32\0\0\0"s + exif,
          "GIF89a\1\0\1\0\0\0\0,\0\0\0\0\1\0\1\0\0\2\2;,\0;"s,
          box("ftyp", "avif") + box("meta", "\0\0\0\0"s + box("iprp", box("ipco", box("irot", "\3"))))};
}

void run(std::string_view input) {
  const std::optional<media::PictureFormat> format = media::picture_format_of(input);
  if (!format) fail("it is no picture");
  media::count_pictures(input, *format);
  const Orientation orientation = media::tagged_orientation(input).value_or(Orientation::upright);
  require(orientation >= Orientation::upright && orientation <= Orientation::turn_270,
          "the orientation exists");

  const TiffTags tags(input);
  constexpr std::int64_t longest_side = 512;  // Longer ones take time, and the same paths.
  if (tags.number(TiffTags::width) > longest_side || tags.number(TiffTags::height) > longest_side) return;
  if (const std::optional<Frame> frame = media::decode_jpeg_tiff(input)) {
    must_succeed([&] { check_frame(*frame); });
  } else {
    media::check_picture_kind(input);
  }
}

const bool added = add_target("picture", {seeds, run});

}  // namespace
}  // namespace inferry::fuzz
