#include "pipeline/requests/picture_size.h"

#include "support/seeded.h"

namespace inferry::pipeline {
namespace {

using namespace std::string_literals;

/// Each claims 300 by 2 pixels.
std::vector<std::string> picture_headers() {
  return {"\xFF\xD8\xFF\xC4\0\x07\xFF\xFF\xFF\xFF\xFF\xFF\xC2\0\x07\x08\0\x02\x01\x2C"s,
          "\x89PNG\r\n\x1A\n\0\0\0\x08IHDR\0\0\x01\x2C\0\0\0\x02"s,
          "GIF89a\x2C\x01\x02\0"s,
          "BM"s + std::string(12, '\0') + "\x28\0\0\0\x2C\x01\0\0\xFE\xFF\xFF\xFF"s,
          "RIFF\0\0\0\0WEBPVP8X\x0A\0\0\0\0\0\0\0\0\0\0\0\0\0VP8 \x0A\0\0\0\0\0\0\x9D\x01\x2A\x2C\x01\x02\0"s,
          "P6 # 1 1\n300\n2 255\n"s,
          "P7\nHEIGHT 2\nWIDTH 300\nENDHDR\n"s};
}

TEST(ClaimedPixels, AreThoseOfTheLargestHeader) {
  for (const std::string& file : picture_headers()) EXPECT_EQ(pixels_claimed_by(file), 600) << file;
  EXPECT_EQ(pixels_claimed_by("P5 4294967295 4294967295 255\n"), 4294967295.0 * 4294967295.0);
  EXPECT_EQ(pixels_claimed_by("\xFF\xD8\xFF"), 0);
  EXPECT_EQ(pixels_claimed_by("ffconcat version 1.0\n"), std::nullopt);
}

TEST(ClaimedPixels, AreFoundBehindMegabytesOfMetadata) {
  std::string file = picture_headers()[0];
  for (int i = 0; i < 80; ++i) file.insert(2, "\xFF\xE1\xFF\xFF" + std::string(0xFFFD, ' '));
  EXPECT_EQ(pixels_claimed_by(file), 600);
}

TEST(ClaimedPixels, AreNeverNegativeHoweverAFileIsDamaged) {
  test::for_each_seed(300, [](test::Random& random) {
    for (std::string file : picture_headers()) {
      const int last = static_cast<int>(file.size()) - 1;
      for (int i = 0; i < 3; ++i) file[random.between(3, last)] = static_cast<char>(random.between(0, 255));
      EXPECT_GE(pixels_claimed_by(file.substr(0, random.between(0, 2 * last))).value_or(0), 0);
    }
  });
}

}  // namespace
}  // namespace inferry::pipeline
