#include <future>

#include "support/support.h"

namespace inferry::test {
namespace {

using testing::ElementsAre;

/// Always one box, whose score is the picture's brightness.
Model brightness_detector() {
  return model_from(
      R"(g (float[1,3,32,32] x) => (float[1,1,6] y)
         <float[1,1,6] box = {4, 4, 20, 20, 0, 0}, float[1,1,6] place = {0, 0, 0, 0, 1, 0}> {
         level = ReduceMax<keepdims = 0>(x)  score = Mul(place, level)  y = Add(box, score) })",
      {.recipe = {.head = Head::end2end, .labels = {"lamp"}}});
}

TEST(Events, AFeedsObjectsAreGoneWhenItClosesAndHoldNoneOfItsMemory) {
  Pipeline pipeline(brightness_detector());
  Feed feed = pipeline.add_feed("a", {.events = true, .appear_after = 1});
  Feed other = pipeline.add_feed("b");
  std::vector<Event> events;
  std::promise<void> gone;
  int results = 0;
  pipeline.add_sink([&](const Result&) { ++results; });
  pipeline.add_event_sink([&](const Event& event) {
    events.push_back(event);
    if (event.kind == Event::Kind::gone) gone.set_value();
  });
  pipeline.start();
  std::vector<std::weak_ptr<const void>> lent;
  double time = 0;
  for (const int level : {100, 110, 120, 240, 130}) {
    const auto pixels = std::make_shared<std::vector<std::uint8_t>>(32 * 32, level);
    Frame frame = Frame::wrap(PixelFormat::gray, pixels->data(), 32, 32);
    lent.emplace_back(frame.owner = pixels);
    feed.push({.picture = frame, .time = time++});
  }
  feed.close();
  EXPECT_EQ(gone.get_future().wait_for(std::chrono::seconds(60)), std::future_status::ready);
  other.close();
  pipeline.wait();

  EXPECT_EQ(results, 5);
  ASSERT_EQ(events.size(), 2U);
  EXPECT_THAT((std::array{events[0].result.time, events[1].best_seen, events[1].last_seen}),
              ElementsAre(2, 3, 4));
  EXPECT_EQ(events[1].result.picture.planes[0].data[0], 240);
  EXPECT_TRUE(std::ranges::all_of(lent, &std::weak_ptr<const void>::expired));
}

}  // namespace
}  // namespace inferry::test
