// Frames that lie on a device, on their way through a pipeline.
#include <atomic>

#include "core/data/device_pixels.h"
#include "support/support.h"

namespace inferry::test {
namespace {

class GreyOnDevice : public detail::DevicePixels {
 public:
  mutable std::atomic<int> downloads = 0;

 private:
  Frame download() const override {
    ++downloads;
    const auto pixels = std::make_shared<std::array<std::uint8_t, 4>>();
    pixels->fill(77);
    Frame frame = Frame::wrap(PixelFormat::gray, pixels->data(), 2, 2);
    frame.owner = pixels;
    return frame;
  }
};

TEST(DeviceFrames, ReachTheHostOnceAndForCallbacksThatWantPixels) {
  Pipeline pipeline(model_from("g (float[1,1,2,2] x) => (float[1,1,2,2] y) { y = Identity(x) }",
                               {.runtimes = {"fake"}, .strict = true, .recipe = {.task = TaskKind::raw}}));
  Result on_host;
  Result as_stored;
  pipeline.add_sink([&](const Result& result) { on_host = result; });
  pipeline.add_sink([&](const Result& result) { as_stored = result; }, Pictures::as_stored);
  Feed feed = pipeline.add_feed("camera");
  pipeline.start();
  const auto pixels = std::make_shared<GreyOnDevice>();
  feed.push({.picture = {.format = PixelFormat::gray,
                         .size = {2, 2},
                         .memory = MemoryKind::dma_buf,
                         .owner = pixels,
                         .device = pixels}});
  feed.close();
  ASSERT_TRUE(pipeline.wait().ok());

  ASSERT_EQ(on_host.picture.memory, MemoryKind::host);
  EXPECT_EQ(on_host.picture.planes[0].data[3], 77);
  EXPECT_EQ(as_stored.picture.memory, MemoryKind::dma_buf);
  EXPECT_EQ(as_stored.picture.to_host().planes[0].data, on_host.picture.planes[0].data);
  EXPECT_EQ(pixels->downloads, 1);
  EXPECT_EQ(on_host.timing.copied_bytes, 4 + 4 * 4);  // The download, and the tensor.
}

}  // namespace
}  // namespace inferry::test
