#include "pipeline/scheduler.h"
#include "support/support.h"

namespace inferry::pipeline {
namespace {

TEST(ResultWeight, ASmallInputWithALargeMapWeighsAsAPicture) {
  Scheduler scheduler(1, {{}});
  StreamQueue& queue = scheduler.add_queue({}, {0});
  scheduler.push(queue, make_item({.counters = &scheduler.add_counters("")}));
  Items items;
  ASSERT_TRUE(scheduler.take(items));
  EXPECT_EQ(items[0]->weight, 1);
  items[0]->results = {{.map = PixelMap{Tensor::allocate({.shape = {512, 512}})}}};
  scheduler.finish(items);
  scheduler.collect(items, {});
  EXPECT_EQ(items.at(0)->weight, 64);
}

}  // namespace
}  // namespace inferry::pipeline
