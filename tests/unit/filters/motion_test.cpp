#include <cmath>
#include <random>

#include "core/data/frame.h"
#include "pipeline/stages/filter.h"
#include "support/support.h"

namespace inferry::pipeline {

FilterFactory motion_filter();

namespace {

/// A grey yard with some texture, in front of a motion gate.
class GatedYard {
 public:
  static constexpr int width = 160;
  static constexpr int height = 96;

  explicit GatedYard(SourceOptions options = {}) {
    options.motion = true;
    gate_ = motion_filter().open({options, {}});
  }

  /// Shows the next frame, in which `paint` turns each pixel's usual level into its present one.
  template <class Paint>
  bool passes(const Paint& paint) {
    for (int y = 0; y < height; ++y) {
      for (int x = 0; x < width; ++x) {
        const double usual = x < 16 ? 255 : 100 + 20 * ((x / 13 + y / 11) % 4);
        pixels_[y * width + x] = static_cast<std::uint8_t>(std::clamp<double>(paint(x, y, usual), 0, 255));
      }
    }
    frame.planes[0] = {pixels_.data(), width};
    return passes(frame);
  }
  bool passes(const Frame& picture) { return gate_->passes(picture, time += 0.04); }

  /// With a rectangle that is so much darker.
  bool passes_with(Rect thing, double contrast = 40) {
    return passes([&](int x, int y, double usual) {
      const bool is_on =
          x >= thing.x && x < thing.x + thing.width && y >= thing.y && y < thing.y + thing.height;
      return usual - (is_on ? contrast : 0);
    });
  }

  Frame frame{.format = PixelFormat::gray, .size = {width, height}};
  double time = 0;

 private:
  std::vector<std::uint8_t> pixels_ = std::vector<std::uint8_t>(std::size_t{width} * height);
  FilterPtr gate_;
};

TEST(MotionGate, IgnoresNoiseAndFlickerButNotWhatMovesInThem) {
  GatedYard yard;
  std::mt19937 random(1);
  for (int frame = 0; frame < 40; ++frame) {
    const bool has_visitor = frame == 39;
    const auto paint = [&](int x, int y, double usual) {
      const double light = 1 + 0.08 * std::sin(frame) + 0.04 * std::sin(frame * 2 + y / 20.0);
      const double noise = static_cast<double>(random() % 25) - 12;
      if (has_visitor && x > 60 && x < 74 && y > 40 && y < 64) return 50 + noise;
      return usual == 255 ? usual : usual * light + noise;
    };
    EXPECT_EQ(yard.passes(paint), frame == 0 || has_visitor) << frame;
  }
}

TEST(MotionGate, PassesASmallObjectWhereverItIsAndALightThatGoesOut) {
  for (int offset = 0; offset < 8; ++offset) {
    GatedYard yard;
    yard.passes_with({});
    EXPECT_TRUE(yard.passes_with({40 + offset, 30 + offset * 3, 6, 12})) << offset;
    EXPECT_FALSE(yard.passes_with({40 + offset, 30 + offset * 3, 6, 12}));
    EXPECT_TRUE(yard.passes_with({48 + offset, 30 + offset * 3, 6, 12}));
    EXPECT_TRUE(yard.passes_with({16, 16, 110, 40}, 25));
    EXPECT_TRUE(yard.passes([](int, int, double usual) { return usual / 2; }));
  }
}

TEST(MotionGate, SlowMovementAddsUp) {
  GatedYard yard;
  int looks = 0;
  for (int x = 40; x < 70; ++x) looks += yard.passes_with({x, 32, 24, 24}, 24) ? 1 : 0;
  EXPECT_THAT(looks, testing::AllOf(testing::Ge(5), testing::Le(15)));
}

TEST(MotionGate, ForTracksLooksThreeTimesAtWhatHasCome) {
  GatedYard yard({.events = true});
  std::string looks;
  for (int frame = 0; frame < 10; ++frame)
    looks += yard.passes_with(frame < 5 ? Rect{} : Rect{40, 32, 24, 24}) ? 'x' : '.';
  EXPECT_EQ(looks, "xxx..xxx..");
}

TEST(MotionGate, LooksAgainInTimeAndSoonerForTracks) {
  const auto looks_in_ten_seconds = [](const SourceOptions& options) {
    GatedYard yard(options);
    int looks = yard.passes_with({}) ? 1 : 0;
    while (yard.time < 10) looks += yard.passes(yard.frame) ? 1 : 0;
    return looks;
  };
  EXPECT_EQ(looks_in_ten_seconds({}), 4);
  EXPECT_EQ(looks_in_ten_seconds({.track = true}), 10);
  EXPECT_EQ(looks_in_ten_seconds({.motion_recheck = 0}), 1);
}

TEST(MotionGate, PassesWhatItCannotCompare) {
  GatedYard yard;
  yard.passes_with({});
  yard.time = -5;
  EXPECT_TRUE(yard.passes_with({}));
  yard.frame.orientation = Orientation::flip;
  EXPECT_TRUE(yard.passes_with({}));
  yard.frame.format = PixelFormat::i420;  // It lacks those planes.
  EXPECT_TRUE(yard.passes_with({}));
  yard.frame = {.format = PixelFormat::gray, .size = {4, 4}};
  EXPECT_TRUE(yard.passes_with({}) && yard.passes_with({}));
}

TEST(MotionGate, SeesAChangeOfColourAlone) {
  GatedYard yard;
  std::vector<std::uint8_t> pixels(std::size_t{64} * 96, 128);
  const Frame picture = Frame::wrap(PixelFormat::i420, pixels.data(), 64, 64);
  EXPECT_TRUE(yard.passes(picture) && !yard.passes(picture));
  for (std::ptrdiff_t row = 8; row < 16; ++row) std::fill_n(pixels_of(picture, 2) + row * 32 + 8, 8, 200);
  EXPECT_TRUE(yard.passes(picture));
}

TEST(MotionGate, AMaskLiesInTheUprightPicture) {
  const SourceOptions top_right{.motion_masks = {{{0.5, 0}, {1, 0.5}}}};
  for (const auto& [orientation, clock] : {std::pair{Orientation::upright, Rect{83, 3, 60, 44}},
                                           {Orientation::turn_90, Rect{20, 3, 59, 44}},
                                           {Orientation::turn_270, Rect{83, 50, 60, 44}}}) {
    GatedYard yard(top_right);
    yard.frame.orientation = orientation;
    yard.passes_with({});
    EXPECT_FALSE(yard.passes_with(clock));
    EXPECT_TRUE(yard.passes_with({20, 60, 16, 16}));
  }
  EXPECT_THAT(test::error_of([] {
                GatedYard({.motion_masks = {{{0, 0}, {640, 40}}}});
              }),
              testing::HasSubstr("fractions"));
}

}  // namespace

}  // namespace inferry::pipeline
