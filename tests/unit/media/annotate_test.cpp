#include "media/drawing/annotate.h"

#include "core/data/frame.h"
#include "core/data/mask.h"
#include "core/data/overlay.h"
#include "media/drawing/palette.h"
#include "support/support.h"

namespace inferry {
namespace {

/// A black picture of 200x200 with the result drawn on it, without the rows' padding.
struct Drawing {
  explicit Drawing(Result result) {
    const std::vector<std::uint8_t> black(std::size_t{200} * 200);
    result.picture = Frame::wrap(PixelFormat::gray, black.data(), 200, 200);
    const Frame rgb = annotated(result, annotated_size(result));
    for (std::ptrdiff_t y = 0; y < 200; ++y) {
      const std::uint8_t* row = pixels_of(rgb) + y * rgb.planes[0].stride;
      bytes.insert(bytes.end(), row, row + 600);
    }
  }

  int at(int x, int y) const {
    const auto first = bytes.begin() + std::ptrdiff_t{3} * (y * 200 + x);
    return *std::max_element(first, first + 3);
  }

  std::vector<std::uint8_t> bytes;
};

Segment square_segment(std::string label, int left, int side) {
  MaskBuilder builder({200, 200});
  for (int x = left; x < left + side; ++x) builder.add(x, 100, 100 + side);
  return {std::move(label), 1, builder.finish()};
}

TEST(Annotate, AnOrientedBoxIsDrawnByItsCornersEvenWhereOneIsOutside) {
  const Detection diamond{.box = {0, 40, 140, 200}, .corners = {{60, 40}, {140, 120}, {60, 200}, {-20, 120}}};
  const Drawing drawn({.detections = {diamond}});
  EXPECT_EQ(drawn.at(100, 160), 255);
  EXPECT_EQ(drawn.at(5, 145), 255);
  EXPECT_EQ(drawn.at(139, 190), 0);
}

TEST(Annotate, SegmentsAreTintedAndLabelledWithinButTheBackgroundIsNot) {
  const Drawing drawn({.segments = {square_segment("Background", 0, 80), square_segment(".", 100, 80),
                                    square_segment("tiny", 190, 8)}});
  EXPECT_EQ(drawn.at(40, 140), 0);
  EXPECT_EQ(drawn.at(102, 102), 127);
  EXPECT_EQ(drawn.at(139, 134), 255);
  EXPECT_EQ(drawn.at(194, 104), 127);
}

TEST(Annotate, AFollowersTextOrBestClassIsTheCaption) {
  const auto with = [](const char* label, const Detection::Crop& crop) {
    return Drawing({.detections = {{.label = label, .box = {10, 50, 90, 90}, .then = {crop}}}}).bytes;
  };
  EXPECT_EQ(with("plate", {.text = "dog 0.00"}), with("dog", {}));
  EXPECT_EQ(with("dog", {.text = ""}), with("dog", {}));
  EXPECT_EQ(with("face", {.task = TaskKind::embed, .classes = {{"Ada", 3, 0.5F}}, .embedding = {1}}),
            with("plate", {.text = "face 0.00 | Ada 0.50"}));
}

TEST(Annotate, FiveKeypointsAreNotJoined) {
  const Detection face{.box = {20, 20, 180, 180},
                       .keypoints = {{60, 70}, {140, 70}, {100, 110}, {70, 150}, {130, 150}}};
  const Drawing drawn({.detections = {face}});
  EXPECT_EQ(drawn.at(100, 110), 255);
  EXPECT_EQ(drawn.at(100, 70) + drawn.at(80, 90) + drawn.at(100, 150), 0);
}

TEST(Annotate, ClassesHaveColoursThatAreFarApart) {
  for (int a = 0; a < 80; ++a) {
    for (int b = 0; b < a; ++b) {
      int apart = 0;
      for (std::size_t i = 0; i < 3; ++i) apart += std::abs(media::color_of(a)[i] - media::color_of(b)[i]);
      EXPECT_GE(apart, a < 8 ? 80 : 34) << a << " and " << b;
    }
  }
}

TEST(Annotate, NoLabelHidesAnother) {
  const auto pixels_in = [](const Drawing& drawn, int class_id) {
    int count = 0;
    for (auto pixel = drawn.bytes.begin(); pixel != drawn.bytes.end(); pixel += 3)
      count += std::equal(pixel, pixel + 3, media::color_of(class_id).begin()) ? 1 : 0;
    return count;
  };
  // Their boxes have no width, and so no outline that counts for much.
  std::vector<Detection> heap;
  for (int i = 0; i < 3; ++i) heap.push_back({.label = "object", .class_id = i, .box = {20, 60, 20, 160}});
  const Drawing together({.detections = heap});
  const int outline = 4 * 100;
  for (const Detection& object : heap)
    EXPECT_GE(pixels_in(together, object.class_id),
              pixels_in(Drawing({.detections = {object}}), object.class_id) - outline);
}

TEST(Annotate, ALineHasAnArrowThatPointsInAndAZoneIsClosed) {
  Result result;
  detail::Overlay::renew(result) = {
      .trails = {{2, {{0.9, 0.1}, {0.9, 0.3}}}},
      .marks = {{{{1, 0.4}, {0, 0.4}}, "a"}, {{{0.2, 0.7}, {0.8, 0.7}, {0.2, 1}}, "b"}}};
  const Drawing drawn(result);
  EXPECT_EQ(drawn.at(50, 80), 255);
  EXPECT_EQ(drawn.at(100, 72), 255);  // It runs to the left, so in is up.
  EXPECT_EQ(drawn.at(100, 88), 0);
  EXPECT_EQ(drawn.at(40, 180), 255);
  EXPECT_EQ(drawn.at(179, 40), 255);
}

TEST(Annotate, AMapNeedsNoPictureButItsValues) {
  Result result{.map = PixelMap{test::tensor_of({7, 7}, {1, 2}), 7, 7}};
  const Frame flat = draw(result);
  EXPECT_EQ(flat.size, (Size{2, 1}));
  EXPECT_THAT(std::vector(pixels_of(flat), pixels_of(flat) + 3), testing::ElementsAre(68, 1, 84));
  result.map->values.data = nullptr;
  EXPECT_THAT(test::error_of([&] { draw(result); }), testing::HasSubstr("cannot be drawn"));
}

}  // namespace
}  // namespace inferry
