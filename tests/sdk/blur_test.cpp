#include <set>

#include "support/support.h"

namespace inferry::test {
namespace {

/// Frames of fine stripes, and a detector that finds a face near their top left.
class BlurredFeed : public testing::Test {
 protected:
  BlurredFeed() {
    for (std::size_t i = 0; i < pixels.size(); ++i) pixels[i] = i % 2 == 0 ? 40 : 200;
    original = pixels;
  }

  /// The corners of the stored picture, row by row, in which the stripes are gone.
  static std::set<int> flat_corners(const Frame& picture, std::size_t plane = 0) {
    std::set<int> flat;
    const int shift = plane == 0 ? 0 : 1;
    const int bytes = picture.format == PixelFormat::rgb ? 3 : 1;
    for (int corner = 0; corner < 4; ++corner) {
      const std::ptrdiff_t x = (corner % 2 == 0 ? 12 : 50) >> shift;
      const std::ptrdiff_t y = (corner < 2 ? 12 : 50) >> shift;
      const std::uint8_t* at =
          picture.planes.at(plane).data + y * picture.planes.at(plane).stride + x * bytes;
      if (std::abs(at[0] - at[bytes]) < 24) flat.insert(corner);
    }
    return flat;
  }

  std::vector<std::uint8_t> pixels = std::vector<std::uint8_t>(std::size_t{64} * 64 * 3);
  std::vector<std::uint8_t> original;
  const Model finder = model_from(
      "g (float[1,3,32,32] x) => (float[1,1,6] y) { y = Constant<value = float[1,1,6] {2, 2, 12, 12, 0.9, "
      "0}>() }",
      {.recipe = {.head = Head::end2end, .labels = {"face"}}});
};

TEST_F(BlurredFeed, CallbacksGetACopyInWhichTheObjectIsHiddenHoweverItIsStored) {
  Pipeline pipeline(finder);
  Feed feed = pipeline.add_feed("feed", {.events = true, .appear_after = 0, .blur = {"face"}});
  std::vector<Frame> pictures;
  std::vector<Frame> snapshots;
  pipeline.add_sink([&](const Result& result) { pictures.push_back(result.picture); });
  pipeline.add_event_sink([&](const Event& event) { snapshots.push_back(event.result.picture); });
  pipeline.start();
  constexpr std::array formats{PixelFormat::gray, PixelFormat::rgb, PixelFormat::i420, PixelFormat::i444};
  for (int i = 0; i < 8; ++i) {
    Frame frame = Frame::wrap(formats.at(i % 4), pixels.data(), 64, 64);
    frame.orientation = static_cast<Orientation>(i + 1);
    frame.owner = std::make_shared<int>();  // So it is not copied when it is pushed.
    feed.push(frame);
  }
  feed.close();
  pipeline.wait();

  constexpr std::array stored_top_left{0, 1, 3, 2, 0, 2, 3, 1};
  ASSERT_EQ(pictures.size(), 8U);
  for (std::size_t i = 0; i < pictures.size(); ++i)
    EXPECT_EQ(flat_corners(pictures[i]), std::set{stored_top_left.at(i)}) << i;
  EXPECT_EQ(flat_corners(pictures[2], 2), std::set{3});
  EXPECT_EQ(flat_corners(snapshots.at(0)), std::set{0});
  EXPECT_EQ(pixels, original);
}

}  // namespace
}  // namespace inferry::test
