// Sources that come and go while the pipeline runs.
#include "rig.h"

namespace inferry::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

void wait_for_end(const Pipeline& pipeline, std::size_t source) {
  wait_until([&] { return pipeline.stats().sources.at(source).ended; });
}

TEST(Changes, AFeedJoinsAndLeavesBesideOneThatStays) {
  Rig rig(accumulator(), {.workers = 2});
  Feed stays = rig.pipeline.add_feed("stays");
  rig.pipeline.start();
  stays.push(row(1));
  Feed late = rig.pipeline.add_feed("late");
  late.push(row(10));
  late.push(row(20));
  wait_until([&] { return rig.pipeline.stats().sources.at(1).processed == 2; });
  EXPECT_TRUE(rig.pipeline.remove_source("late"));
  EXPECT_FALSE(rig.pipeline.remove_source("late"));
  EXPECT_FALSE(late.push(row(30)));
  wait_for_end(rig.pipeline, 1);
  EXPECT_FALSE(rig.pipeline.stats().sources[0].ended);
  stays.push(row(2));
  stays.close();
  EXPECT_FALSE(rig.pipeline.wait().cut_short);
  EXPECT_THAT(rig.column("stays"), ElementsAre(1, 3));
  EXPECT_THAT(rig.column("late"), ElementsAre(10, 30));
  EXPECT_THAT(error_of([&] { rig.pipeline.add_feed("later"); }), HasSubstr("the run has ended"));
}

TEST(Changes, OneThatComesBackGoesOnWithItsCountersButNotItsState) {
  Rig rig(accumulator(), {.workers = 2, .until_stopped = true});
  rig.pipeline.add_sink("/dev/null");
  rig.pipeline.start();
  EXPECT_TRUE(rig.pipeline.stats().sources.empty());
  for (int visit = 1; visit <= 20; ++visit) {
    Feed feed = rig.pipeline.add_feed("a");
    feed.push(row(visit, visit % 3));
    feed.push(row(100));
  }
  wait_for_end(rig.pipeline, 0);
  rig.pipeline.stop();
  const Stats stats = rig.pipeline.wait();
  ASSERT_EQ(stats.sources.size(), 1U);
  expect_counts(stats.sources[0], 40, 0, 0);
  std::vector<int> expected;
  for (int visit = 1; visit <= 20; ++visit) expected.insert(expected.end(), {visit, visit + 100});
  EXPECT_EQ(rig.column("a"), expected);
}

TEST(Changes, AWrongOneLeavesTheRunAsItWas) {
  Rig rig(echo(), {.until_stopped = true});
  rig.pipeline.start();
  EXPECT_THROW(rig.pipeline.add_feed("a", {.models = {"other"}}), UsageError);
  EXPECT_THAT(error_of([&] { rig.pipeline.add_feed("a", {.track = true}); }), HasSubstr("gives boxes"));
  EXPECT_THAT(error_of([&] { rig.pipeline.add_source("absent.mp4"); }),
              HasSubstr("absent.mp4: there is no such"));
  EXPECT_TRUE(rig.pipeline.stats().sources.empty());
  rig.pipeline.add_feed("a").push(row(1));
  wait_for_results(rig.pipeline, 1);
}

TEST(Changes, ACallbackMayMakeThemOrWaitForAThreadThatDoes) {
  for (const bool is_live : {false, true}) {
    std::vector<std::string> seen;
    std::optional<Feed> second;
    Pipeline pipeline(echo(), {.workers = 1, .until_stopped = is_live});
    pipeline.add_sink("/dev/null");
    pipeline.add_sink([&](const Result& result) {
      seen.push_back(result.source);
      if (result.source == "first") {
        std::jthread([&] { second = pipeline.add_feed("second"); }).join();
        pipeline.remove_source("first");
        second->push(row(2));
      } else {
        pipeline.stop();
      }
    });
    Feed first = pipeline.add_feed("first");
    pipeline.start();
    first.push(row(1));
    pipeline.wait();
    EXPECT_THAT(seen, ElementsAre("first", "second"));
  }
}

TEST(Changes, ALiveFeedThatJoinsGivesEachSinkItsQueue) {
  const LogCapture log;
  std::promise<void> unblock;
  Pipeline pipeline(echo(), {.workers = 1});
  pipeline.add_sink([gate = unblock.get_future().share()](const Result&) { gate.wait(); });
  pipeline.add_sink("/dev/null");
  Feed file = pipeline.add_feed("file");
  pipeline.start();
  Feed camera = pipeline.add_feed("camera", {.live = true});
  for (int i = 1; i <= 5; ++i) {
    camera.push(row(i));
    wait_until([&] { return pipeline.stats().sources.at(1).processed == i; });
  }
  unblock.set_value();
  file.close();
  camera.close();
  EXPECT_THAT(error_of([&] { pipeline.wait(); }), HasSubstr("callback: it missed 3 of 5"));
}

TEST(Changes, ManyThreadsMayMakeThemUntilTheRunStops) {
  Rig rig(echo("N"), {.workers = 2, .batch = 2, .until_stopped = true});
  rig.pipeline.add_sink("/dev/null");
  rig.pipeline.start();
  const auto visit = [&](const std::string& name, int round) {
    Feed feed = rig.pipeline.add_feed(name, {.live = round % 2 == 0});
    for (int i = 0; i < 3; ++i) feed.push(row(i));
    if (round % 3 == 0) rig.pipeline.remove_source(name);
  };
  {
    std::vector<std::jthread> threads;
    for (const char* name : {"a", "a", "b"}) {
      threads.emplace_back([&, name] {
        for (int round = 0; error_of([&] { visit(name, round); }) == "nothing was thrown"; ++round) {
          if (round == 40) rig.pipeline.stop();
        }
      });
    }
  }
  const Stats stats = rig.pipeline.wait();
  EXPECT_LE(stats.sources.size(), 3U);
  for (const SourceStats& source : stats.sources) EXPECT_EQ(source.read, source.processed + source.dropped);
}

TEST(Motion, AStillFrameRepeatsTheLastResultAsItsOwn) {
  std::vector<Input> inputs;
  const std::vector<std::uint8_t> dark(64UL * 64, 0);
  std::vector<std::uint8_t> lit = dark;
  std::fill_n(lit.begin(), lit.size() / 2, 255);
  for (int i = 0; i < 8; ++i)
    inputs.push_back(
        {.picture = Frame::wrap(PixelFormat::gray, (i < 4 ? dark : lit).data(), 64, 64), .time = i / 2.0});
  Rig rig(redness(), {.workers = 2});
  const SourceStats counts = rig.feed(std::move(inputs), {.motion = true, .motion_recheck = 60}).sources[0];
  expect_counts(counts, 8, 0, 0);
  const std::vector<Result>& results = rig.results["a"];
  EXPECT_EQ(counts.still, std::ranges::count(results, true, &Result::still));
  EXPECT_TRUE(results.at(3).still && !results.at(4).still && results.at(7).still);
  EXPECT_THAT(rig.column("a"), ElementsAre(0, 0, 0, 0, 1, 1, 1, 1));
  EXPECT_EQ(std::pair(results[7].frame, results[7].time), std::pair(std::int64_t{7}, 3.5));
}

}  // namespace
}  // namespace inferry::test
