// The scheduler's rules for unchanged frames, tiles and requests, played through on one thread.
#include "pipeline/scheduler.h"
#include "support/support.h"

namespace inferry::pipeline {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

class SchedulerTurns {
 public:
  explicit SchedulerTurns(const std::vector<BatchPolicy>& models, Flow flow = Flow::file,
                          std::size_t model = 0)
      : scheduler(4, models),
        queue(scheduler.add_queue({.flow = flow}, {model})),
        counters(scheduler.add_counters("")) {}

  void frame(int number, bool unchanged = false, std::size_t places = 1) {
    scheduler.push(queue, make_item({.load = [] { return Input{}; },  // It weighs as a picture does.
                                     .frame = number,
                                     .counters = &counters,
                                     .is_filtered = true,
                                     .unchanged = unchanged,
                                     .places = places}));
  }

  void request(int number, std::size_t model = 0) {
    const OpenRequest open{.on_reply = [](const Result&, const std::exception_ptr&) {},
                           .deadline = Clock::time_point::max()};
    scheduler.submit(make_item({.frame = number,
                                .request = std::make_shared<OpenRequest>(open),
                                .model = model,
                                .results = {Result{}}}));
  }

  /// Returns the numbers of a batch.
  std::vector<std::int64_t> work(const std::string& error = {}) {
    Items batch;
    scheduler.take(batch);
    std::vector<std::int64_t> numbers;
    for (const ItemPtr& item : batch) {
      item->error = error;
      numbers.push_back(item->frame);
    }
    scheduler.finish(batch);
    return numbers;
  }

  /// Those that are repeats are negative.
  std::vector<std::int64_t> deliver() {
    Items items;
    scheduler.collect(items, 0s);
    std::vector<std::int64_t> numbers;
    for (const ItemPtr& item : items) numbers.push_back(item->unchanged ? -item->frame : item->frame);
    scheduler.settle(items);
    return numbers;
  }

  Scheduler scheduler;
  StreamQueue& queue;
  SourceStats& counters;
};

TEST(UnchangedFrames, KeepTheirOrderAndNeedNoWorker) {
  SchedulerTurns turns({{2, 0s}});
  for (int number = 1; number <= 5; ++number) turns.frame(number, number != 1 && number != 4);
  EXPECT_THAT(turns.deliver(), ElementsAre());
  EXPECT_THAT(turns.work(), ElementsAre(1, 4));
  turns.frame(6, true);
  EXPECT_THAT(turns.deliver(), ElementsAre(1, -2, -3, 4, -5, -6));
  EXPECT_THAT((std::array{turns.counters.processed, turns.counters.still}), ElementsAre(6, 4));
}

TEST(UnchangedFrames, OneGoesToTheModelInPlaceOfAChangeThatWasDropped) {
  SchedulerTurns turns({{1, 0s}}, Flow::live);
  turns.frame(1);
  turns.work();
  turns.frame(2);
  turns.frame(3, true);
  turns.frame(4, true);
  EXPECT_THAT(turns.work(), ElementsAre(4));
  turns.frame(5, true);
  EXPECT_THAT(turns.deliver(), ElementsAre(1, 4, -5));
}

TEST(UnchangedFrames, TheyGoToTheModelUntilOneSucceedsInPlaceOfAChangeThatFailed) {
  SchedulerTurns turns({{1, 0s}});
  for (int number = 1; number <= 4; ++number) turns.frame(number, number > 1);
  EXPECT_THAT(turns.work("lost"), ElementsAre(1));
  EXPECT_THAT(turns.work("lost"), ElementsAre(2));
  EXPECT_THAT(turns.work(), ElementsAre(3));
  EXPECT_THAT(turns.deliver(), ElementsAre(1, 2, 3, -4));
}

TEST(UnchangedFrames, ASlowSinkHoldsThemBackToo) {
  SchedulerTurns turns({{1, 0s}});
  turns.frame(1);
  turns.work();
  for (int number = 2; number <= 12; ++number) turns.frame(number, true);
  EXPECT_EQ(turns.deliver().size(), 10U);
  EXPECT_THAT(turns.deliver(), ElementsAre(-11, -12));
}

TEST(Tiles, EachTakesAPlaceInTheBatch) {
  SchedulerTurns turns({{4, 1h}});
  turns.frame(1, false, 5);
  EXPECT_THAT(turns.work(), ElementsAre(1));
  for (int number = 2; number <= 4; ++number) turns.frame(number, false, 2);
  EXPECT_THAT(turns.work(), ElementsAre(2, 3));
}

TEST(RequestTurns, TheyAlternateWithFramesWithinABatch) {
  SchedulerTurns turns({{4, 1h}});
  for (int number = 1; number <= 4; ++number) {
    turns.frame(number);
    turns.request(100 + number);
  }
  EXPECT_THAT(turns.work(), ElementsAre(101, 1, 102, 2));
}

TEST(RequestTurns, NeitherStarvesTheOtherAcrossModels) {
  SchedulerTurns turns({{2, 0s}, {1, 0s}}, Flow::file, 1);
  for (int number = 1; number <= 6; ++number) {
    turns.frame(number);
    turns.request(100 + number);
  }
  for (int turn = 1; turn <= 3; ++turn) {
    EXPECT_THAT(turns.work(), ElementsAre(99 + 2 * turn, 100 + 2 * turn));
    EXPECT_THAT(turns.work(), ElementsAre(turn));
  }
}

TEST(RequestTurns, ThoseThatAWorkerHoldsAreAnsweredOnceWhenTheRunIsAbandoned) {
  SchedulerTurns turns({{1, 0s}});
  turns.request(1);
  turns.request(2);
  Items held;
  turns.scheduler.take(held);
  turns.scheduler.abandon();
  turns.scheduler.finish(held);
  const RequestStats counts = turns.scheduler.request_counters();
  EXPECT_THAT((std::array{counts.failed, counts.processed, counts.working}), ElementsAre(2, 0, 0));
  EXPECT_EQ(turns.scheduler.open_requests(), 0);
}

}  // namespace
}  // namespace inferry::pipeline
