#include "rig.h"

namespace inferry::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// Unlike a future, it holds an error while that is read, which ThreadSanitizer needs to see.
using Reply = std::shared_future<Result>;

Reply ask(Pipeline& pipeline, Input input, double timeout = 0) {
  return pipeline.submit({.input = std::move(input), .timeout = timeout});
}

int answer_of(const Reply& reply, std::size_t index = 0) {
  return static_cast<int>(reply.get().outputs.at(0).to_floats().at(index));
}

/// The kind of its error, and the message.
std::string refusal_of(const Reply& reply) {
  try {
    reply.get();
    return "none";
  } catch (const Overloaded& error) {
    return fmt::format("overloaded: {}", error.what());
  } catch (const TooLate& error) {
    return fmt::format("too late: {}", error.what());
  } catch (const TooLarge& error) {
    return fmt::format("too large: {}", error.what());
  } catch (const UsageError& error) {
    return fmt::format("invalid: {}", error.what());
  } catch (const Error& error) {
    return fmt::format("failed: {}", error.what());
  }
}

Pipeline serving(const Model& model, PipelineOptions options = {}) {
  options.until_stopped = true;
  Pipeline pipeline(model, options);
  pipeline.start();
  return pipeline;
}

RequestStats final_requests(Pipeline& pipeline) {
  pipeline.stop();
  const RequestStats counts = pipeline.wait().requests;
  EXPECT_EQ(counts.received, counts.processed + counts.invalid + counts.failed + counts.overloaded +
                                 counts.too_late + counts.withdrawn);
  EXPECT_EQ(pipeline.open_requests(), 0);
  return counts;
}

TEST(Requests, ManyCallersEachGetTheirOwnAnswer) {
  Pipeline pipeline = serving(echo("N"), {.workers = 3, .batch = 4});
  std::atomic<int> right = 0;
  {
    std::vector<std::jthread> callers;
    callers.reserve(64);
    for (int caller = 0; caller < 64; ++caller) {
      callers.emplace_back([&, caller] {
        for (int value = 100 * caller; value < 100 * caller + 10; ++value)
          right += answer_of(ask(pipeline, row(value))) == value ? 1 : 0;
      });
    }
  }
  EXPECT_EQ(right, 640);
  EXPECT_EQ(final_requests(pipeline).processed, 640);
}

TEST(Requests, OneWaitsForNoBatchAndThoseThatWaitShareOne) {
  Pipeline pipeline = serving(echo("N"), {.workers = 1, .batch = 4, .batch_wait = 3600});
  EXPECT_EQ(answer_of(ask(pipeline, row(1)), 2), 1);
  std::vector<Reply> replies;
  {
    const BusyWorker busy(pipeline);
    replies = {ask(pipeline, row(1)), ask(pipeline, row(2)), ask(pipeline, row(3))};
  }
  for (const Reply& reply : replies) EXPECT_EQ(answer_of(reply, 2), 3);
}

TEST(Requests, TheyAreRefusedTimedOutOrWithdrawnWhileTheWorkerIsBusy) {
  Pipeline pipeline = serving(echo(), {.workers = 1, .max_requests = 2});
  std::vector<Reply> accepted;
  {
    const BusyWorker busy(pipeline);
    EXPECT_THAT(refusal_of(ask(pipeline, row(1), 0.001)),
                HasSubstr("too late: no worker was free within 0.001 s"));
    int calls = 0;
    const auto withdraw = pipeline.submit(
        {.input = row(2)}, [&](const Result&, const std::exception_ptr& error) { calls += error ? 1 : 100; });
    accepted.push_back(ask(pipeline, row(3)));
    EXPECT_THAT(refusal_of(ask(pipeline, row(4))), HasSubstr("overloaded: 2 requests are waiting"));
    withdraw();
    withdraw();
    EXPECT_EQ(calls, 1);
    accepted.push_back(ask(pipeline, row(5)));
    EXPECT_EQ(pipeline.stats().requests.waiting, 2);
  }
  EXPECT_THAT((std::array{answer_of(accepted[0]), answer_of(accepted[1])}), ElementsAre(3, 5));
  const RequestStats counts = final_requests(pipeline);
  EXPECT_THAT((std::array{counts.processed, counts.overloaded, counts.too_late, counts.withdrawn}),
              ElementsAre(3, 1, 1, 1));
}

TEST(Requests, EachFailsAloneAndByWhoseFaultItIs) {
  const LogCapture log;
  Pipeline pipeline = serving(echo("1", {"fake:flaky", "fake:steady"}), {.workers = 1});
  EXPECT_THAT(refusal_of(ask(pipeline, {.tensors = {tensor_of({1, 2}, {1, 2})}})), HasSubstr("invalid: "));
  EXPECT_THAT(refusal_of(ask(pipeline, {})), HasSubstr("invalid: the request is empty"));
  EXPECT_THAT(refusal_of(pipeline.submit({.input = row(1), .model = "other"})),
              HasSubstr("invalid: there is no model \"other\""));
  EXPECT_THAT(refusal_of(ask(pipeline, row(-13))), HasSubstr("failed: "));
  EXPECT_EQ(ask(pipeline, row(12)).get().runtime, "fake:flaky");
  EXPECT_EQ(ask(pipeline, row(13)).get().runtime, "fake:steady");
  EXPECT_EQ(ask(pipeline, row(12)).get().runtime, "fake:flaky") << "one caller's tensors move nobody else";
  const RequestStats counts = final_requests(pipeline);
  EXPECT_THAT((std::array{counts.processed, counts.invalid, counts.failed}), ElementsAre(3, 3, 1));
  EXPECT_TRUE(pipeline.stats().ok());
}

TEST(Requests, APicturesSizeIsCheckedBeforeAWorkerIsNeeded) {
  Pipeline pipeline = serving(redness(), {.workers = 1, .max_pixels = 100});
  const auto refusal = [&](const std::string& file) {
    return refusal_of(pipeline.submit({.encoded = file}));
  };
  EXPECT_THAT(refusal("P6 101 1 255\n"), HasSubstr("too large: the picture has 101 pixels"));
  EXPECT_THAT(refusal("#EXTM3U\nother.ts\n"), HasSubstr("invalid: it is no picture"));
  EXPECT_EQ(pipeline.stats().requests.waited_seconds, 0);
  using namespace std::string_literals;
  EXPECT_THAT(refusal("\xFF\xD8\xFF\xC0\0\x0B\x08\0\x08\0\x08\x01\x01\x11\0"s),
              HasSubstr("invalid: the picture cannot be read"));
}

TEST(Requests, AStopFinishesWhatWasAccepted) {
  Pipeline pipeline = serving(echo(), {.workers = 1});
  std::vector<Reply> replies;
  {
    const BusyWorker busy(pipeline);
    // Together they take longer than a stop gives to sources.
    replies = {ask(pipeline, row(1, 700)), ask(pipeline, row(2, 700)), ask(pipeline, row(3))};
    pipeline.stop();
    EXPECT_THAT(refusal_of(ask(pipeline, row(4))), HasSubstr("overloaded: the pipeline is ending"));
  }
  EXPECT_EQ(final_requests(pipeline).processed, 4);
  EXPECT_EQ(answer_of(replies[2]), 3);
  EXPECT_THAT(refusal_of(ask(pipeline, row(5))), HasSubstr("overloaded: "));
}

TEST(Requests, ASinkThatHangsHoldsUpNeitherAnAnswerNorTheReplacingOfAWorker) {
  const LogCapture log;
  std::promise<void> entered;
  std::promise<void> unblock;
  Pipeline pipeline(echo(), {.workers = 1, .worker_timeout = 0.5});
  pipeline.add_sink([&entered, gate = unblock.get_future().share()](const Result&) {
    entered.set_value();
    gate.wait();
  });
  Feed feed = pipeline.add_feed("a");
  pipeline.start();
  feed.push(row(1));
  entered.get_future().wait();
  const Reply hung = ask(pipeline, row(2, 2500));
  const Reply next = ask(pipeline, row(3));
  EXPECT_THAT(refusal_of(hung), HasSubstr("failed: its worker has not returned"));
  EXPECT_EQ(answer_of(next), 3);
  unblock.set_value();
  EXPECT_EQ(final_requests(pipeline).failed, 1);
}

TEST(Requests, TheyStandApartFromTheSourcesState) {
  Rig rig(accumulator(), {.workers = 1});
  Feed feed = rig.pipeline.add_feed("a");
  rig.pipeline.start();
  std::vector<Reply> replies;
  {
    const BusyWorker busy(rig.pipeline);
    for (int i = 1; i <= 3; ++i) {
      feed.push(row(i));
      replies.push_back(ask(rig.pipeline, row(100 * i)));
    }
  }
  feed.close();
  rig.pipeline.wait();
  EXPECT_THAT(rig.column("a"), ElementsAre(1, 3, 6)) << "a request touches no source's state";
  EXPECT_EQ(answer_of(replies[2]), 300) << "and has none of its own";
}

TEST(Requests, EachIsAnsweredOnceHoweverWithdrawalsAndAStopFall) {
  std::vector<std::atomic<int>> calls(400);
  Pipeline pipeline = serving(echo("N"), {.workers = 2, .batch = 2, .max_requests = 8});
  {
    std::vector<std::jthread> callers;
    callers.reserve(4);
    for (int caller = 0; caller < 4; ++caller) {
      callers.emplace_back([&, caller] {
        for (int i = 100 * caller; i < 100 * (caller + 1); ++i) {
          const auto count = [&calls, i](const Result&, const std::exception_ptr&) { ++calls[i]; };
          const auto withdraw = pipeline.submit({.input = row(i), .timeout = i % 3 == 0 ? 1e-4 : 0}, count);
          std::this_thread::yield();
          if (i % 2 == 0) withdraw();
          if (i == 90) pipeline.stop();
        }
      });
    }
  }
  EXPECT_EQ(final_requests(pipeline).received, 400);
  EXPECT_TRUE(std::ranges::all_of(calls, [](const std::atomic<int>& count) { return count == 1; }));
}

}  // namespace
}  // namespace inferry::test
