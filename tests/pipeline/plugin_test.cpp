// The life of a plugin's instances, as support/probe_plugin.cpp logs it.
#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "support/support.h"

namespace inferry::test {
namespace {

using testing::HasSubstr;

Pipeline probe(std::map<std::string, std::string> settings = {}) {
  return Pipeline(model_from(
      "g (float[1,3] x) => (float[1,3] y) { y = Identity(x) }",
      {.runtimes = {"fake"}, .strict = true, .plugins = {"probe"}, .settings = std::move(settings)}));
}

std::ptrdiff_t position(const LogCapture& log, const std::string& text) {
  const auto lines = log.lines();
  const auto found = std::ranges::find(lines, "probe: " + text);
  EXPECT_NE(found, lines.end()) << text;
  return found - lines.begin();
}

/// Each instance ended, and each input was released exactly once.
void expect_no_leak(const LogCapture& log) {
  EXPECT_EQ(log.count("probe: made"), log.count("probe: ended"));
  const auto lines = log.lines();
  for (const std::string& line : lines) {
    if (!line.starts_with("probe: gave ")) continue;
    EXPECT_EQ(std::ranges::count(lines, "probe: released " + line.substr(12)), 1) << line;
  }
}

TEST(Plugin, RunsOnItsOwnSourcesAndSinkWithTheInstancesThatItAsksFor) {
  const LogCapture log;
  const Stats stats = probe({{"probe.count", "4"}}).run();
  EXPECT_TRUE(stats.ok());
  ASSERT_EQ(stats.sources.size(), 2U);
  EXPECT_EQ(stats.sources[1].source, "probe#1");
  EXPECT_EQ(log.count("made task"), 3);
  EXPECT_EQ(log.count("made source 1 for x on fake:steady"), 1);
  EXPECT_EQ(log.count("wrote"), 8);
  for (const int value : {0, 1, 2, 100, 101, 102}) {
    const std::ptrdiff_t written = position(log, fmt::format("wrote {0} as {0}", value));
    EXPECT_LT(written, position(log, fmt::format("wrote {0} as {0}", value + 1)));
    EXPECT_LT(written, position(log, fmt::format("released {}", value)));
  }
  EXPECT_LT(position(log, "released 103"), position(log, "ended source 1"));
  expect_no_leak(log);
}

TEST(Plugin, ItsJsonIsPutOnOneLine) {
  const LogCapture log;
  std::string json;
  Pipeline pipeline = probe({{"count", "1"}});
  pipeline.add_source("probe");
  pipeline.add_sink([&](const Result& result) { json = result.to_json(); });
  pipeline.run();
  EXPECT_THAT(json, HasSubstr(R"("text": "0", "result": {"ok":true}, "classes": [{"label": "0")"));
  EXPECT_EQ(log.count("made sink"), 0);
}

TEST(Plugin, DroppedInputsAreReleasedOnce) {
  const LogCapture log;
  Pipeline pipeline = probe({{"count", "400"}, {"milliseconds", "5"}});
  pipeline.add_source("probe", {.live = true});
  EXPECT_GT(pipeline.run().sources[0].dropped, 0);
  expect_no_leak(log);
}

TEST(Plugin, AStopReleasesWhatWasReadAhead) {
  const LogCapture log;
  Pipeline pipeline = probe({{"count", "90"}, {"milliseconds", "50"}});
  pipeline.start();
  while (log.count("wrote") == 0) std::this_thread::yield();
  pipeline.stop();
  EXPECT_GT(pipeline.wait().sources[0].dropped, 0);
  expect_no_leak(log);
}

TEST(Plugin, AStalledSourceIsLeftBehind) {
  const LogCapture log;
  Pipeline pipeline = probe({{"stall", "yes"}});
  pipeline.start();
  while (log.count("wrote") < 10) std::this_thread::yield();
  pipeline.stop();
  EXPECT_EQ(pipeline.wait().sources[0].processed, 5);
  EXPECT_EQ(log.count("is left behind"), 2);
  EXPECT_EQ(log.count("ended sink"), 1);
}

TEST(Plugin, AFailingStepCostsOnlyItsInputOrSource) {
  for (const auto& [step, processed] :
       {std::pair{"preprocess", 4}, {"decode", 4}, {"read", 3}, {"source", 0}}) {
    const LogCapture log;
    const SourceStats first = probe({{"fail", step}}).run().sources[0];
    EXPECT_EQ(first.processed, processed) << step;
    EXPECT_EQ(first.failed, 1) << step;
    EXPECT_THAT(first.error, HasSubstr(std::string("failed: it was told to fail in ") + step));
    expect_no_leak(log);
  }
}

TEST(Plugin, AFailingSetUpOrSinkFailsTheRun) {
  for (const char* step : {"configure", "task", "sink", "write", "finish"}) {
    const LogCapture log;
    const std::string error = error_of([&] { probe({{"fail", step}}).run(); });
    EXPECT_THAT(error,
                testing::AllOf(HasSubstr("plugin probe"), HasSubstr(std::string("told to fail in ") + step)));
    expect_no_leak(log);
  }
}

TEST(Plugin, MisuseOfTheHostIsTold) {
  const LogCapture log;
  EXPECT_THAT(probe({{"fail", "shape"}}).run().sources[0].error,
              HasSubstr("as [1,4], but that input is float32 [1,3]"));
  EXPECT_THAT(probe({{"fail", "json"}}).run().sources[0].error, HasSubstr("is not JSON"));
}

TEST(Plugin, OptionsAreCheckedAgainstThoseThatItDeclares) {
  EXPECT_THAT(error_of([] { probe({{"cuont", "1"}}); }), HasSubstr("count (inputs of each source)"));
}

}  // namespace
}  // namespace inferry::test
