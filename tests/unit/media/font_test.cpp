#include "media/drawing/font.h"

#include <numeric>

#include "io/plugins/module.h"
#include "support/support.h"

namespace inferry::media {
namespace {

constexpr const char* no_fontconfig = "libfontconfig-absent.so.1";
constexpr char32_t only_in_other_fonts =
    U'\U0001D434';  // An italic A of mathematics, which DejaVu Serif has.

fs::path bundled_font() { return module_folder() / "fonts/DejaVuSans.ttf"; }

/// In whole pixels.
int ink_of(const Glyph& glyph) {
  return std::accumulate(glyph.coverage.begin(), glyph.coverage.end(), 0) / 255;
}

TEST(Fonts, ABareSystemDrawsLatinGreekAndCyrillicInSilence) {
  const test::LogCapture log;
  Fonts fonts(bundled_font(), no_fontconfig);
  // In units of 2048 to the em, DejaVu's I is 202 wide and 1493 high, and advances by 604.
  const Glyph& bar = fonts.glyph('I', 100);
  EXPECT_NEAR(ink_of(bar), 720, 25);
  EXPECT_NEAR(bar.top, 73, 1);
  EXPECT_NEAR(bar.advance, 29, 1);
  for (const char32_t character : {U'é', U'Ω', U'Ж'}) EXPECT_GT(ink_of(fonts.glyph(character, 100)), 1000);
  EXPECT_THAT(log.lines(), testing::IsEmpty());
}

TEST(Fonts, ABareSystemDrawsBoxesForChineseAndSaysOnceWhatToInstall) {
  const test::LogCapture log;
  Fonts fonts(bundled_font(), no_fontconfig);
  EXPECT_GT(ink_of(fonts.glyph(U'门', 40)), 50);
  EXPECT_EQ(fonts.glyph(U'门', 40).coverage, fonts.glyph(U'人', 40).coverage);
  EXPECT_THAT(log.lines(), testing::ElementsAre(testing::EndsWith(
                               "U+95E8 of a label; install fontconfig and one, such as fonts-noto-cjk")));
}

TEST(Fonts, TheSystemServesWhatTheFirstFontLacks) {
  const test::LogCapture log;
  Fonts fonts(bundled_font(), "libfontconfig.so.1");
  const Glyph& found = fonts.glyph(only_in_other_fonts, 40);
  EXPECT_GT(ink_of(Fonts("absent.ttf", "libfontconfig.so.1").glyph('I', 100)), 400);
  EXPECT_THAT(log.lines(), testing::IsEmpty());

  EXPECT_NE(found.coverage, fonts.glyph(U'\U0010FFFF', 40).coverage);
  EXPECT_EQ(log.count("U+10FFFF of a label; install one, such as"), 1);
}

TEST(Fonts, WithNoneAtAllNothingIsDrawn) {
  const test::LogCapture log;
  EXPECT_EQ(Fonts("absent.ttf", no_fontconfig).glyph('a', 20).advance, 0);
  EXPECT_EQ(log.count("install fontconfig and one, such as fonts-dejavu-core"), 1);
}

}  // namespace
}  // namespace inferry::media
