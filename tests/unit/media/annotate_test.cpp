#include "media/drawing/annotate.h"

#include "core/data/frame.h"
#include "core/data/mask.h"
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
