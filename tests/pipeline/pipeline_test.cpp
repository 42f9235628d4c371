// Whole pipelines with real threads, on the runtime in support/fake_backend.cpp.
#include <fmt/format.h>

#include <future>
#include <thread>

#include "rig.h"

namespace inferry::test {
namespace {

using namespace std::chrono_literals;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(Pipeline, ManySourcesLoseNothingAndKeepTheirOrder) {
  constexpr int sources = 8;
  constexpr int frames = 100;
  for (const int batch : {1, 3}) {
    Rig rig(echo("N"), {.workers = 4, .batch = batch});
    std::vector<Feed> feeds;
    feeds.reserve(sources);
    for (int i = 0; i < sources; ++i) feeds.push_back(rig.pipeline.add_feed(std::to_string(i)));
    rig.pipeline.start();
    std::vector<std::jthread> threads;
    threads.reserve(sources);
    for (int i = 0; i < sources; ++i) {
      threads.emplace_back([i, feed = std::move(feeds[i])]() mutable {
        for (int frame = 0; frame < frames; ++frame) {
          Input input = row(1000 * i + frame, (frame + i) % 7 == 0 ? 2 : 0);
          input.time = frame / 10.0;
          feed.push(std::move(input));
        }
      });
    }
    const Stats stats = rig.pipeline.wait();
    for (int i = 0; i < sources; ++i) {
      expect_counts(stats.sources[i], frames, 0, 0);
      const std::vector<int> values = rig.column(std::to_string(i));
      for (int frame = 0; frame < frames; ++frame) {
        const Result& result = rig.results[std::to_string(i)].at(frame);
        ASSERT_EQ(std::tuple(values[frame], result.frame, result.time),
                  std::tuple(1000 * i + frame, frame, frame / 10.0));
      }
    }
  }
}

TEST(Pipeline, ABlockedSinkHoldsBackTheReader) {
  std::promise<void> unblock;
  Pipeline pipeline(echo(), {.workers = 2});
  pipeline.add_sink([gate = unblock.get_future().share()](const Result&) { gate.wait(); });
  Feed feed = pipeline.add_feed("a");
  pipeline.start();
  const std::jthread reader([&] {
    for (int i = 0; i < 4000; ++i) feed.push(row(i));
    feed.close();
  });
  std::this_thread::sleep_for(300ms);
  // Two workers may leave 384 rows undelivered, and as many more behind a row that one of them is slow with.
  EXPECT_LT(pipeline.stats().sources[0].read, 2 * 384 + 512);
  unblock.set_value();
  expect_counts(pipeline.wait().sources[0], 4000, 0, 0);
}

TEST(Pipeline, ALiveFeedNeverWaitsAndReleasesWhatItDrops) {
  std::atomic<int> released = 0;
  std::vector<Input> inputs;
  for (int i = 0; i < 500; ++i) {
    inputs.push_back(row(i, i == 499 ? 0 : 2));
    inputs.back().attachment = std::shared_ptr<void>(nullptr, [&](void*) { ++released; });
  }
  Rig rig(echo(), {.workers = 1});
  const SourceStats counts = rig.feed(std::move(inputs), {.live = true}).sources[0];
  EXPECT_GT(counts.dropped, 0);
  EXPECT_EQ(counts.processed + counts.dropped, 500);
  EXPECT_EQ(rig.column("a").back(), 499);
  EXPECT_EQ(released, counts.dropped);
  rig.results.clear();
  EXPECT_EQ(released, 500);
}

TEST(Pipeline, SamplesByTheSourcesOwnTimeAndStopsAtMaxFrames) {
  std::vector<Input> inputs;
  for (int i = 0; i < 60; ++i) (inputs.emplace_back(row(i))).time = i / 30.0;
  Rig rig(echo());
  expect_counts(rig.feed(std::move(inputs), {.fps = 10, .max_frames = 4}).sources[0], 4, 6, 0);
  EXPECT_THAT(rig.column("a"), ElementsAre(0, 3, 6, 9));
}

TEST(Pipeline, AFixedBatchIsPaddedAndTheFillerDiscarded) {
  Rig rig(echo("4"), {.workers = 1, .batch_wait = 60});
  expect_counts(rig.feed({row(1), row(2), row(3), row(4), row(5)}).sources[0], 5, 0, 0);
  EXPECT_THAT(rig.column("a"), ElementsAre(1, 2, 3, 4, 5));
  EXPECT_THAT(rig.column("a", 2), Each(4));
}

TEST(Pipeline, ABatchFormsAcrossSources) {
  Rig rig(echo("N"), {.workers = 1, .batch = 2, .batch_wait = 60});
  std::array feeds{rig.pipeline.add_feed("a"), rig.pipeline.add_feed("b")};
  rig.pipeline.start();
  feeds[0].push(row(1));
  feeds[1].push(row(2));
  wait_for_results(rig.pipeline, 1);
  for (Feed& feed : feeds) feed.close();
  rig.pipeline.wait();
  EXPECT_THAT(rig.column("a", 2), ElementsAre(2));
  EXPECT_THAT(rig.column("b"), ElementsAre(2));
}

TEST(Pipeline, AShortBatchGoesAtItsDeadline) {
  Rig rig(echo("N"), {.batch = 8, .batch_wait = 0.01});
  Feed feed = rig.pipeline.add_feed("a");
  rig.pipeline.start();
  feed.push(row(1));
  wait_for_results(rig.pipeline, 1);
  feed.close();
  rig.pipeline.wait();
  EXPECT_THAT(rig.column("a", 2), ElementsAre(1));
}

TEST(Pipeline, StateBelongsToItsSourceAlsoInBatches) {
  Rig rig(accumulator(), {.workers = 3, .batch = 2});
  std::array feeds{rig.pipeline.add_feed("a"), rig.pipeline.add_feed("b")};
  rig.pipeline.start();
  for (int i = 1; i <= 4; ++i) {
    feeds[0].push(row(i, i % 2));
    feeds[1].push(row(100 * i));
  }
  for (Feed& feed : feeds) feed.close();
  rig.pipeline.wait();
  EXPECT_THAT(rig.column("a"), ElementsAre(1, 3, 6, 10));
  EXPECT_THAT(rig.column("b"), ElementsAre(100, 300, 600, 1000));
  EXPECT_EQ(rig.results["a"][0].outputs.size(), 1U) << "state is no result";
}

TEST(Pipeline, AGapOrAFailureResetsStateVisibly) {
  const LogCapture log;
  Input after_gap = row(4);
  after_gap.after_gap = true;
  Rig rig(accumulator());
  expect_counts(rig.feed({row(1), row(2), after_gap, row(5), row(-13), row(6)}).sources[0], 5, 0, 1);
  EXPECT_THAT(rig.column("a"), ElementsAre(1, 3, 4, 9, 6));
  EXPECT_THAT(rig.results["a"][2].to_json(), HasSubstr(R"("state_reset": true)"));
  EXPECT_FALSE(rig.results["a"][3].state_reset);
  EXPECT_TRUE(rig.results["a"][4].state_reset);
  EXPECT_EQ(log.count("state was reset"), 1);
}

TEST(Pipeline, AFrameIsRetriedOnTheNextRuntime) {
  const LogCapture log;
  Rig rig(echo("1", {"fake:flaky", "fake:steady"}), {.workers = 1});
  expect_counts(rig.feed({row(12), row(13), row(14)}).sources[0], 3, 0, 0);
  EXPECT_THAT(rig.column("a"), ElementsAre(12, 13, 14));
  EXPECT_EQ(rig.results["a"][0].runtime, "fake:flaky");
  EXPECT_EQ(rig.results["a"][1].runtime, "fake:steady");
  EXPECT_EQ(log.count("the device was lost"), 1);
  EXPECT_EQ(log.count("falling back to fake:steady"), 1);
}

TEST(Pipeline, AnInputThatFailsEverywhereCostsNoRuntimeItsPlace) {
  const LogCapture log;
  Rig rig(echo("1", {"fake:flaky", "fake:steady"}), {.workers = 1});
  const Stats stats = rig.feed({row(-13), {.tensors = {tensor_of({1, 2}, {1, 2})}}, row(1)});
  expect_counts(stats.sources[0], 1, 0, 2);
  EXPECT_FALSE(stats.ok());
  EXPECT_THAT(stats.sources[0].error, HasSubstr("a, frame 0"));
  EXPECT_EQ(rig.results["a"].at(0).runtime, "fake:flaky");
}

TEST(Pipeline, AHungWorkerIsReplacedAndItsLateResultDiscarded) {
  const LogCapture log;
  Rig rig(accumulator(), {.workers = 1, .worker_timeout = 0.5});
  Feed feed = rig.pipeline.add_feed("a");
  rig.pipeline.start();
  for (Input input : {row(1), row(2, 1500), row(4), row(5)}) feed.push(std::move(input));
  wait_for_results(rig.pipeline, 3);
  std::this_thread::sleep_for(1500ms);
  feed.push(row(6));
  feed.close();
  const Stats stats = rig.pipeline.wait();
  expect_counts(stats.sources[0], 4, 0, 1);
  EXPECT_EQ(stats.hung_workers, 1);
  EXPECT_THAT(stats.sources[0].error, HasSubstr("a, frame 1: its worker has not returned"));
  EXPECT_THAT(rig.column("a"), ElementsAre(1, 4, 9, 15));
  EXPECT_TRUE(rig.results["a"].at(1).state_reset);
  EXPECT_FALSE(rig.results["a"].at(2).state_reset);
}

TEST(Pipeline, ACallbackThatHangsHoldsUpNoOtherSinkOfALiveRun) {
  const LogCapture log;
  std::promise<void> unblock;
  std::atomic<int> calls = 0;
  Pipeline pipeline(echo(), {.workers = 1});
  pipeline.add_sink([&calls, gate = unblock.get_future().share()](const Result&) {
    ++calls;
    gate.wait();
  });
  pipeline.add_sink("/dev/null");
  Feed feed = pipeline.add_feed("a", {.live = true});
  pipeline.start();
  for (int i = 1; i <= 20; ++i) {
    feed.push(row(i));
    wait_for_results(pipeline, i);
  }
  unblock.set_value();
  feed.close();
  const SinkStats callback = pipeline.wait().sinks.at(0);
  EXPECT_THAT((std::array<std::int64_t, 3>{calls, callback.sent, callback.missed}), ElementsAre(2, 2, 18));
}

TEST(Pipeline, EachModelSeesTheSourcesThatNameIt) {
  std::vector<std::string> seen;
  Pipeline pipeline({.workers = 1});
  pipeline.add_model(echo(), "one");
  pipeline.add_model(echo(), "two");
  EXPECT_THROW(pipeline.add_model(echo()), UsageError);
  pipeline.add_sink([&](const Result& result) { seen.push_back(result.source + " " + result.model); });
  std::array feeds{pipeline.add_feed("a"), pipeline.add_feed("b", {.models = {"two"}})};
  pipeline.start();
  for (Feed& feed : feeds) {
    feed.push(row(1));
    feed.close();
  }
  pipeline.wait();
  EXPECT_THAT(seen, ElementsAre("a one", "a two", "b two"));
}

TEST(Pipeline, ModelsOfDifferentBatchesKeepEachSourcesOrderAndState) {
  const LogCapture log;
  constexpr int frames = 60;
  std::map<std::string, std::vector<std::pair<std::string, int>>> seen;
  Pipeline pipeline({.workers = 4, .batch = 2});
  pipeline.add_model(echo(), "single");
  pipeline.add_model(accumulator(), "sum");
  pipeline.add_model(echo("4"), "four");
  pipeline.add_sink([&](const Result& result) {
    seen[result.source].emplace_back(result.model, static_cast<int>(result.outputs.at(0).to_floats().at(0)));
  });
  const std::map<std::string, std::vector<std::string>> models{
      {"a", {"single", "sum", "four"}}, {"b", {"single", "four"}}, {"c", {"sum"}}, {"d", {"single"}}};
  std::vector<Feed> feeds;
  for (const auto& [source, names] : models) feeds.push_back(pipeline.add_feed(source, {.models = names}));
  pipeline.start();
  std::vector<std::jthread> threads;
  for (Feed& feed : feeds) {
    threads.emplace_back([&feed] {
      for (int i = 1; i <= frames; ++i) feed.push(row(i, i % 7 == 0 ? 1 : 0));
      feed.close();
    });
  }
  for (const SourceStats& source : pipeline.wait().sources) {
    expect_counts(source, frames, 0, 0);
    std::vector<std::pair<std::string, int>> expected;
    for (int i = 1; i <= frames; ++i) {
      for (const std::string& name : models.at(source.source))
        expected.emplace_back(name, name == "sum" ? i * (i + 1) / 2 : i);
    }
    EXPECT_EQ(seen[source.source], expected);
  }
}

TEST(Pipeline, StopEndsARunWhoseFeedIsStillOpen) {
  Rig rig(echo(), {.workers = 1});
  Feed feed = rig.pipeline.add_feed("a");
  EXPECT_THROW(feed.push(row(0)), UsageError);
  rig.pipeline.start();
  const std::jthread reader([&] {
    while (feed.push(row(1, 1))) continue;
  });
  wait_for_results(rig.pipeline, 3);
  rig.pipeline.stop();
  const SourceStats counts = rig.pipeline.wait().sources[0];
  EXPECT_EQ(counts.read, counts.processed + counts.dropped);
  EXPECT_EQ(counts.processed, std::ssize(rig.results["a"]));
}

TEST(Pipeline, ASinkThatThrowsFailsTheRun) {
  Rig rig(echo());
  rig.pipeline.add_sink([](const Result&) { throw std::runtime_error("no room"); });
  EXPECT_EQ(error_of([&] { rig.feed({row(1)}); }), "no room");
  expect_counts(rig.pipeline.stats().sources[0], 0, 0, 1);
}

TEST(Pipeline, AFeedCopiesBorrowedMemoryAndMayOutliveThePipeline) {
  auto rig = std::make_unique<Rig>(echo(), PipelineOptions{.workers = 1});
  Feed feed = rig->pipeline.add_feed("a");
  rig->pipeline.start();
  std::vector<float> borrowed{0, 5, 0};
  for (const float value : {1.0F, 2.0F, 3.0F}) {
    borrowed[0] = value;
    feed.push({.tensors = {Tensor::wrap(borrowed, {1, 3})}});
  }
  wait_for_results(rig->pipeline, 3);
  EXPECT_THAT(rig->column("a"), ElementsAre(1, 2, 3));
  rig.reset();
  EXPECT_FALSE(feed.push(row(1)));
}

}  // namespace
}  // namespace inferry::test
