// The walkers of picture files on damaged bytes. Under a sanitizer, this shows any read past the end.
#include "media/pictures/picture_format.h"

#include <gtest/gtest.h>

#include <random>

#include "inferry/error.h"
#include "media/pictures/jpeg_tiff.h"
#include "media/pictures/picture_tags.h"
#include "media/pictures/tiff.h"

namespace inferry::media {
namespace {

using namespace std::string_literals;

const std::string exif = "MM\0*\0\0\0\10\0\1\1\22\0\3\0\0\0\1\0\6\0\0\0\0\0\0"s;  // Orientation 6.

std::string box(const std::string& type, const std::string& data) {
  return "\0\0\0"s + static_cast<char>(8 + data.size()) + type + data;
}

std::vector<std::string> turned_files() {
  return {exif, "\xFF\xD8\xFF\xE1\0\42Exif\0\0"s + exif + "\xFF\xDA\0\2\xFF\0\xFF\xD9"s,
          "\x89PNG\r\n\32\n\0\0\0\32eXIf"s + exif + "crc.\0\0\0\0IENDcrc."s,
          "RIFF\46\0\0\0WEBPEXIF\32\0\0\0"s + exif,
          box("ftyp", "avif") + box("meta", "\0\0\0\0"s + box("iprp", box("ipco", box("irot", "\3"))))};
}

TEST(PictureFormat, FindsTheOrientationInEachFormat) {
  for (const std::string& file : turned_files())
    EXPECT_EQ(tagged_orientation(file), Orientation::turn_90) << file;
}

TEST(PictureFormat, FindsTagsThatFollowThePixels) {
  const std::string file = "MM\0*\0\2\0\10"s + std::string(0x20000, '\0') + exif.substr(8);
  EXPECT_EQ(tagged_orientation(file), Orientation::turn_90);
}

TEST(PictureFormat, KnowsWhereAPictureEnds) {
  const std::string gif_frame = ",\0\0\0\0\1\0\1\0\0\2\2;,\0"s;
  const std::string gif_header = "GIF89a\1\0\1\0\0\0\0"s;
  EXPECT_EQ(count_pictures(gif_header + gif_frame, PictureFormat::gif), PictureCount::less_than_one);
  EXPECT_EQ(count_pictures(gif_header + gif_frame + ";", PictureFormat::gif), PictureCount::one);
  EXPECT_EQ(count_pictures(gif_header + gif_frame + gif_frame, PictureFormat::gif), PictureCount::several);
  for (const std::size_t index : {1, 2, 3}) {
    const std::string file = turned_files()[index];
    const PictureFormat format = picture_format_of(file).value_or(PictureFormat::gif);
    for (std::size_t size = magic_size; size < file.size(); ++size)
      EXPECT_EQ(count_pictures(file.substr(0, size), format), PictureCount::less_than_one)
          << index << " " << size;
    EXPECT_EQ(count_pictures(file + "trailer", format), PictureCount::one);
    EXPECT_EQ(count_pictures(file + file, format), PictureCount::several);
  }
}

TEST(PictureFormat, DamageGivesAnErrorOrAnOrientationThatExists) {
  std::mt19937 random(1);
  const std::vector<std::string> files = turned_files();
  for (std::size_t round = 0; round < 20000; ++round) {
    const std::string& whole = files[round % files.size()];
    // No slack after the bytes, as a string would have.
    std::vector<char> bytes(whole.begin(),
                            whole.end() - static_cast<int>(round % 3 == 0 ? random() % whole.size() : 0));
    for (int i = 0; i < 3; ++i)
      bytes[random() % bytes.size()] = static_cast<char>(random() % 2 == 0 ? random() : 0xFF);
    const std::string_view file(bytes.data(), bytes.size());
    const Orientation orientation = tagged_orientation(file).value_or(Orientation::upright);
    ASSERT_TRUE(orientation >= Orientation::upright && orientation <= Orientation::turn_270) << round;
    if (const auto format = picture_format_of(file)) count_pictures(file, *format);
    try {
      check_picture_kind(file);
      EXPECT_FALSE(decode_jpeg_tiff(file)) << round;
    } catch (const Error& error) {
      EXPECT_NE(std::string_view(error.what()).find("; "), std::string_view::npos) << round;
    }
  }
}

}  // namespace
}  // namespace inferry::media
