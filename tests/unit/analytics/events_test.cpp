#include "api/stages.h"
#include "core/data/frame.h"
#include "pipeline/analytic_chain.h"
#include "support/support.h"

namespace inferry::pipeline {
namespace {

using testing::ElementsAre;

constexpr int person = 0;
constexpr int car = 1;
constexpr Size full_hd{1920, 1080};

/// The model's answers, one picture at a time. Each picture is as bright as its number.
struct AnalysedScene {
  explicit AnalysedScene(const SourceOptions& options, Size picture = {100, 100})
      : size(picture), analytics(builtin_factories().analytics, {options, {{"", &recipe}}}) {}

  Detection at(float x, int class_id, float score) const {
    return {.label = recipe.labels[class_id], .class_id = class_id, .score = score, .box = {x, 0, x + 8, 8}};
  }

  void see(std::vector<Detection> detections, bool is_repeated = false) {
    const std::vector<std::uint8_t> pixels(static_cast<std::size_t>(size.width) * size.height, frame);
    Result result{.time = frame / 25.0, .size = size, .detections = std::move(detections)};
    result.picture = Frame::wrap(PixelFormat::gray, pixels.data(), size.width, size.height);
    result.still = is_repeated;
    analytics.apply({&result, 1}, false, needs_snapshots, events);
    ++frame;
  }

  /// Each car scores best in the frame of its own number.
  void park(int cars) {
    while (frame < cars) {
      std::vector<Detection> detections;
      for (int i = 0; i < cars; ++i)
        detections.push_back(at(9.0F * static_cast<float>(i), car, i == frame ? 0.9F : 0.5F));
      see(detections);
    }
    events.clear();
    analytics.lose_sight(0, events);
  }

  Recipe recipe{.labels = {"person", "car"}};
  Size size;
  AnalyticChain analytics;
  bool needs_snapshots = true;
  int frame = 0;
  Events events;
};

TEST(ObjectEvents, AnObjectGoesWithTheLabelDetectionAndPictureOfItsVote) {
  AnalysedScene scene({.events = true, .appear_after = 0});
  for (int i = 0; i < 40; ++i)
    scene.see({i < 2 ? scene.at(0, person, 0.9F) : scene.at(0, car, i == 7 ? 0.6F : 0.5F)});
  scene.analytics.lose_sight(0, scene.events);
  ASSERT_EQ(scene.events.size(), 2U);
  const Event appeared = scene.events[0].with_picture();
  const Event gone = scene.events[1].with_picture();
  EXPECT_EQ(appeared.result.detections.at(0).label, "person");
  EXPECT_EQ(gone.result.detections.at(0).label, "car");
  EXPECT_EQ(gone.result.detections.at(0).score, 0.6F);
  EXPECT_EQ(gone.result.picture.planes[0].data[0], 7);
  EXPECT_EQ(gone.id, appeared.id);
  EXPECT_THAT((std::array{scene.events[0].appeared_as, scene.events[1].appeared_as}),
              testing::Each("person"));
}

TEST(ObjectEvents, ABoxThatStillFramesRepeatIsNoObjectUntilTheModelHasSeenItThreeTimes) {
  SourceOptions options{.events = true};
  options.zones = {{.name = "yard", .corners = {{0, 0}, {1, 1}}}};
  AnalysedScene scene(options);
  for (int look = 0; look < 3; ++look) {
    EXPECT_THAT(scene.events, testing::IsEmpty());
    for (int i = 0; i < 50; ++i) scene.see({scene.at(40, person, 0.9F)}, i > 0);
  }
  ASSERT_EQ(scene.events.size(), 2U);
  EXPECT_EQ(scene.events[0].event.kind, Event::Kind::entered);
  EXPECT_EQ(scene.events[1].event.kind, Event::Kind::appeared);
  EXPECT_EQ(scene.events[1].event.first_seen, 0);
}

TEST(ObjectEvents, CrossedOrientedBoxesAreTwoObjectsThatKeepTheirCorners) {
  AnalysedScene scene({.events = true, .appear_after = 0});
  Detection falling = scene.at(0, person, 0.9F);
  Detection rising = scene.at(0, car, 0.8F);
  falling.angle = 0.78F;
  falling.corners = {{1, 0}, {8, 7}, {7, 8}, {0, 1}};
  rising.angle = -0.78F;
  rising.corners = {{0, 7}, {7, 0}, {8, 1}, {1, 8}};
  for (int i = 0; i < 3; ++i) scene.see({falling, rising});
  ASSERT_EQ(scene.events.size(), 2U);
  const Detection& told = scene.events[1].event.result.detections.at(0);
  EXPECT_EQ(told.track, 2);
  EXPECT_EQ(told.angle, rising.angle);
  EXPECT_EQ(told.corners, rising.corners);
}

TEST(ObjectEvents, VotesFromOutsideTheRegionCount) {
  SourceOptions options{.events = true, .appear_after = 0};
  options.roi = {{0.1, 0}, {1, 1}};
  AnalysedScene scene(options);
  for (int i = 0; i < 10; ++i) scene.see({scene.at(5.9F, car, 0.5F)});
  for (const int class_id : {car, person, person}) scene.see({scene.at(6.1F, class_id, 0.5F)});
  scene.analytics.lose_sight(0, scene.events);
  ASSERT_EQ(scene.events.size(), 2U);
  EXPECT_EQ(scene.events[1].event.result.detections.at(0).label, "car");
}

TEST(ObjectEvents, TwoBoxesOfOneObjectAreOneSighting) {
  AnalysedScene scene({.events = true, .appear_after = 0.01});
  std::vector<std::size_t> told;
  for (int i = 0; i < 3; ++i) {
    scene.see({scene.at(0, person, 0.4F), scene.at(0, car, 0.5F)});
    told.push_back(scene.events.size());
  }
  EXPECT_THAT(told, ElementsAre(0, 0, 1));
}

TEST(ObjectEvents, OfACrowdsPicturesOnlyAFewStayRaw) {
  AnalysedScene scene({.events = true}, full_hd);
  scene.park(40);
  ASSERT_EQ(scene.events.size(), 40U);
  std::size_t held = 0;
  for (int i = 0; i < 40; ++i) {
    held += scene.events[i].snapshot->bytes();
    const Frame picture = scene.events[i].with_picture().result.picture;
    EXPECT_EQ(picture.size, full_hd);
    EXPECT_EQ(picture.planes[0].data[0], i);
  }
  EXPECT_LT(held, 10U * 1920 * 1080);
}

TEST(ObjectEvents, AFewObjectsKeepTheirExactPixelsHoweverOftenTheyScoreBetter) {
  AnalysedScene scene({.events = true}, full_hd);
  for (int i = 0; i < 40; ++i) {
    std::vector<Detection> detections;
    for (int place = 0; place < 5; ++place) {
      const int best_so_far = place == 0 ? i : std::min(i, place);
      detections.push_back(
          scene.at(9.0F * static_cast<float>(place), car, 0.5F + static_cast<float>(best_so_far) / 100));
    }
    scene.see(detections);
  }
  scene.analytics.lose_sight(0, scene.events);
  ASSERT_EQ(scene.events.size(), 10U);
  for (const PendingEvent& pending : scene.events) EXPECT_EQ(pending.snapshot->bytes(), 1920U * 1080);
}

TEST(ObjectEvents, NegativeTimesAreRefusedWithoutTrackingToo) {
  EXPECT_THAT(test::error_of([] { const AnalysedScene scene({.gone_after = -1}); }),
              testing::HasSubstr("negative"));
}

TEST(ObjectEvents, KeepsNoPictureThatNoSinkShows) {
  AnalysedScene scene({.events = true});
  scene.needs_snapshots = false;
  scene.park(20);
  ASSERT_EQ(scene.events.size(), 20U);
  for (const PendingEvent& pending : scene.events) {
    EXPECT_EQ(pending.snapshot, nullptr);
    EXPECT_EQ(pending.with_picture().result.size, scene.size);
  }
}

}  // namespace
}  // namespace inferry::pipeline
