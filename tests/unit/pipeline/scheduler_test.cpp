// The scheduler's rules, played through on one thread.
#include "pipeline/scheduler.h"

#include <thread>

#include "core/threads/cpu_gate.h"
#include "support/support.h"

namespace inferry::pipeline {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

struct Reader {
  Reader(Scheduler& owner, const QueuePolicy& policy, std::vector<std::size_t> models = {0})
      : scheduler(owner),
        queue(owner.add_queue(policy, std::move(models))),
        counters(owner.add_counters("")) {}

  bool push(std::initializer_list<int> frames) const {
    bool takes_more = true;
    for (const int frame : frames) {
      auto item = std::make_unique<Item>();
      item->load = [] { return Input{}; };  // It weighs as a picture does.
      item->frame = frame;
      item->counters = &counters;
      takes_more = scheduler.push(queue, std::move(item));
    }
    return takes_more;
  }

  Scheduler& scheduler;
  StreamQueue& queue;
  SourceStats& counters;
};

Items take(Scheduler& scheduler) {
  Items batch;
  EXPECT_TRUE(scheduler.take(batch));
  return batch;
}

std::vector<std::int64_t> frames_of(const Items& items) {
  std::vector<std::int64_t> frames;
  for (const ItemPtr& item : items) {
    if (!item->dropped) frames.push_back(item->frame);
  }
  return frames;
}

std::vector<std::int64_t> deliver(Scheduler& scheduler) {
  Items items;
  scheduler.collect(items, 0s);
  auto frames = frames_of(items);
  scheduler.settle(items);
  return frames;
}

/// Takes and finishes a batch. Returns its model, and then its frames.
std::vector<std::int64_t> work(Scheduler& scheduler) {
  Items batch = take(scheduler);
  std::vector<std::int64_t> done = frames_of(batch);
  done.insert(done.begin(), static_cast<std::int64_t>(batch.at(0)->model));
  scheduler.finish(batch);
  return done;
}

TEST(Scheduler, AShortBatchWaitsOnlyWhileMoreMayComeForItsModel) {
  Scheduler scheduler(1, {{4, 30ms}, {4, 1h}});
  const Reader open(scheduler, {});
  const Reader closed(scheduler, {}, {1});
  const Clock::time_point start = Clock::now();
  closed.push({20});
  scheduler.close(closed.queue);
  EXPECT_THAT(work(scheduler), ElementsAre(1, 20));
  open.push({10});
  EXPECT_THAT(work(scheduler), ElementsAre(0, 10));
  EXPECT_GE(Clock::now() - start, 30ms);
}

TEST(Scheduler, APushThatLosesTheRaceWithTheCloseIsDropped) {
  Scheduler scheduler(1, {{1, 0s}});
  const Reader reader(scheduler, {});
  EXPECT_TRUE(scheduler.wait_for_room(reader.queue));
  scheduler.close(reader.queue);
  EXPECT_FALSE(reader.push({10}));
  EXPECT_TRUE(scheduler.is_retired(reader.queue));
  EXPECT_EQ(reader.counters.dropped, 1);
  EXPECT_FALSE(scheduler.wait_for_room(reader.queue));
}

TEST(Scheduler, AModelThatWaitsForItsBatchHoldsUpNoOther) {
  Scheduler scheduler(1, {{4, 1h}, {1, 1h}});
  Reader(scheduler, {}).push({10});
  Reader(scheduler, {}, {1}).push({20, 21});
  EXPECT_THAT(work(scheduler), ElementsAre(1, 20));
  EXPECT_THAT(work(scheduler), ElementsAre(1, 21));
}

TEST(Scheduler, StreamsTakeTurnsHoweverTheyAreSpreadOverModels) {
  Scheduler scheduler(4, {{1, 0s}, {1, 0s}});
  Reader(scheduler, {}).push({10, 11});
  Reader(scheduler, {}).push({20, 21});
  Reader(scheduler, {}, {1}).push({30, 31});
  for (const int frame : {10, 20, 30, 11, 21, 31}) EXPECT_EQ(work(scheduler).at(1), frame);
}

TEST(Scheduler, AnItemGoesToTheLargestBatchFirstAndThenOnBeforeAnythingNew) {
  Scheduler scheduler(1, {{2, 1h}, {3, 1h}});
  Reader(scheduler, {}, {0, 1}).push({10, 11, 12, 13, 14, 15});
  EXPECT_THAT(work(scheduler), ElementsAre(1, 10, 11, 12));
  EXPECT_THAT(deliver(scheduler), ElementsAre());
  EXPECT_THAT(work(scheduler), ElementsAre(0, 10, 11));
  EXPECT_THAT(work(scheduler), ElementsAre(0, 12));
  EXPECT_THAT(deliver(scheduler), ElementsAre(10, 11, 12));
  EXPECT_THAT(work(scheduler), ElementsAre(1, 13, 14, 15));
}

TEST(Scheduler, WhatIsBetweenTwoModelsGoesOnThoughTooMuchIsUndeliveredOrTheRunStops) {
  Scheduler scheduler(1, {{1, 0s}, {1, 0s}});
  Reader(scheduler, {}, {0, 1}).push({10, 11, 12, 13, 14});
  std::array batches{take(scheduler), take(scheduler), take(scheduler), take(scheduler)};
  for (Items& batch : batches) scheduler.finish(batch);
  scheduler.stop();
  for (const int frame : {10, 11, 12, 13}) EXPECT_THAT(work(scheduler), ElementsAre(1, frame));
  EXPECT_THAT(deliver(scheduler), ElementsAre(10, 11, 12, 13));
}

TEST(Scheduler, QueuesTakeTurnsHoweverMuchEachHolds) {
  Scheduler scheduler(1, {BatchPolicy{6, 0s}});
  Reader(scheduler, {}).push({10, 11, 12, 13, 14});
  Reader(scheduler, {}).push({20, 21});
  Reader(scheduler, {}).push({30});
  EXPECT_THAT(frames_of(take(scheduler)), ElementsAre(10, 20, 30, 11, 21, 12));
}

TEST(Scheduler, AResultWaitsForEarlierOnesOfItsQueueOnly) {
  Scheduler scheduler(3, {BatchPolicy{}});
  Reader(scheduler, {}).push({10, 11});
  Reader(scheduler, {}).push({20});
  std::array batches{take(scheduler), take(scheduler), take(scheduler)};
  scheduler.finish(batches[2]);
  scheduler.finish(batches[1]);
  EXPECT_THAT(deliver(scheduler), ElementsAre(20));
  scheduler.finish(batches[0]);
  EXPECT_THAT(deliver(scheduler), ElementsAre(10, 11));
}

TEST(Scheduler, AnItemThatIsNeverFinishedHoldsBackItsOwnQueueOnly) {
  Scheduler scheduler(1, {BatchPolicy{}});
  const Reader stuck(scheduler, {.flow = Flow::live});
  const Reader other(scheduler, {.flow = Flow::live});
  stuck.push({0});
  Items hung = take(scheduler);
  std::vector<std::int64_t> delivered;
  for (int frame = 1; frame <= 20; ++frame) {
    stuck.push({frame});
    other.push({100 + frame});
    while (!other.queue.items.empty()) {
      Items batch = take(scheduler);
      scheduler.finish(batch);
    }
    std::ranges::copy(deliver(scheduler), std::back_inserter(delivered));
  }
  EXPECT_EQ(delivered.size(), 20U);
  scheduler.finish(hung);
  EXPECT_THAT(deliver(scheduler), ElementsAre(0, 1, 2, 3, 4));
}

TEST(Scheduler, ADeferredItemHoldsBackItsOwnQueueOnly) {
  Scheduler scheduler(1, {BatchPolicy{}});
  Reader(scheduler, {}).push({10, 11});
  Items waiting = take(scheduler);
  scheduler.finish(waiting);
  scheduler.collect(waiting, 0s);
  scheduler.defer(*waiting.at(0));
  Reader(scheduler, {}).push({20});
  EXPECT_THAT(frames_of(take(scheduler)), ElementsAre(20));
  scheduler.settle(waiting);
  EXPECT_THAT(frames_of(take(scheduler)), ElementsAre(11));
}

TEST(CpuGate, ATurnThatNeverEndsStopsCounting) {
  CpuGate gate(1, 20ms);
  const Clock::time_point start = Clock::now();
  const CpuGate::Turn hung(&gate, 1);
  const CpuGate::Turn next(&gate, 1);
  EXPECT_GE(Clock::now() - start, 20ms);
}

TEST(Scheduler, ALiveQueueKeepsTheNewestAndMarksTheGap) {
  Scheduler scheduler(1, {BatchPolicy{}});
  const Reader camera(scheduler, {.flow = Flow::live});
  camera.push({1, 2, 3});
  const Items batch = take(scheduler);
  EXPECT_THAT(frames_of(batch), ElementsAre(3));
  EXPECT_TRUE(batch[0]->input.after_gap);
  EXPECT_EQ(camera.counters.dropped, 2);
}

TEST(Scheduler, AStaleItemIsDropped) {
  Scheduler scheduler(1, {BatchPolicy{}});
  const Reader camera(scheduler, {.flow = Flow::live, .max_age = 1ms});
  camera.push({1});
  std::this_thread::sleep_for(5ms);
  Reader(scheduler, {}).push({2});
  EXPECT_THAT(frames_of(take(scheduler)), ElementsAre(2));
  deliver(scheduler);
  EXPECT_EQ(camera.counters.dropped, 1);
}

TEST(Scheduler, ASerialQueueHasOneItemWithTheWorkers) {
  Scheduler scheduler(2, {BatchPolicy{4, 0s}});
  Reader(scheduler, {.serial = true}).push({10, 11});
  Reader(scheduler, {.serial = true}).push({20, 21});
  Items batch = take(scheduler);
  EXPECT_THAT(frames_of(batch), ElementsAre(10, 20));
  scheduler.finish(batch);
  EXPECT_THAT(frames_of(take(scheduler)), ElementsAre(11, 21));
}

TEST(Scheduler, AStopDrainsLosslessQueuesOnly) {
  Scheduler scheduler(1, {BatchPolicy{4, 1h}});
  const Reader file(scheduler, {});
  const Reader lossless(scheduler, {.flow = Flow::lossless});
  file.push({10, 11});
  lossless.push({20, 21});
  scheduler.stop();
  EXPECT_FALSE(scheduler.wait_for_room(lossless.queue));
  Items batch = take(scheduler);
  scheduler.finish(batch);
  EXPECT_THAT(deliver(scheduler), ElementsAre(20, 21));
  EXPECT_EQ(file.counters.dropped, 2);
  EXPECT_EQ(lossless.counters.processed, 2);
}

TEST(Scheduler, CountersAddUpAfterAbandoning) {
  Scheduler scheduler(1, {BatchPolicy{}});
  const Reader reader(scheduler, {});
  reader.push({1, 2});
  Items batch = take(scheduler);
  scheduler.abandon();
  scheduler.finish(batch);
  EXPECT_FALSE(reader.push({3}));
  EXPECT_EQ(reader.counters.read, 2);
  EXPECT_EQ(reader.counters.dropped, 2);
}

}  // namespace
}  // namespace inferry::pipeline
