// Who works on what, and when, is decided here, under one mutex. It knows models only by their batches, and
// nothing of files or sinks.
//
//   --push--> stream's queue --> model's queue --take--> worker --finish--> reorder --collect--> dispatcher
//                                      ^------- its next model ------'
//
// Batches    A batch is for one model, and of that model's size.
// Fairness   Streams with work stand in line at their first model. A worker takes one item from the first,
//            which goes last. Of the models whose batch is due, it serves the one whose first came earliest.
// Models     An item goes through its stream's models in turn, the largest batch first. So it waits for a
//            batch only once: at each later model it goes at once, before anything new.
// Order      Items are numbered as they are taken, and leave their queue by number.
// Overflow   A full queue makes its reader wait; a live one drops its oldest item instead. Workers wait while
//            too much is undelivered, so a slow sink holds back the readers and memory stays bounded.
// Isolation  Results that wait behind an unfinished item, or that the dispatcher defers, hold back only their
//            own queue.
// State      A serial queue has one item with a worker at a time.
// Unchanged  Such a frame needs no worker, and goes straight to its place in the order. But if the frame that
//            it would repeat was dropped or has failed, it goes to the models in that one's stead.
// Requests   They wait at their model, and take turns with the streams as a whole. They wait for no batch,
//            keep no order, and are answered by whoever finishes them, so no sink can hold them up.
// Stopping   Queues are dropped, but for lossless ones and requests, which drain. `abandon` writes off the
//            rest. The scheduler is done once no queue, hold or request is left, and then stays so.
// Counting   Each item is counted once as read and once by its fate, so the counters add up in the end.
//
// Items are destroyed, and requests answered, outside the mutex, since that runs plugins' and users' code.
// scheduler.cpp has the readers' and the dispatcher's side, scheduler_batches.cpp the workers', and
// scheduler_requests.cpp the requests.
#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <unordered_set>

#include "pipeline/item.h"
#include "pipeline/stages/stream_info.h"

namespace inferry::pipeline {

/// A batch goes when it is full, when no more can come, or when its oldest item has waited long enough.
struct BatchPolicy {
  std::size_t size = 1;
  Clock::duration wait{};
};

struct QueuePolicy {
  Flow flow = Flow::file;
  std::size_t capacity = 2;  ///< In pictures. Many small inputs weigh as much as one.
  bool serial = false;
  Clock::duration max_age{};    ///< 0 for no limit.
  std::uint64_t max_items = 0;  ///< To hand to workers; 0 for no limit.
  bool paused = false;          ///< It gives workers nothing until `resume`.
};

/// One reader's way through the scheduler. Only the scheduler looks inside.
struct StreamQueue : std::enable_shared_from_this<StreamQueue> {
  QueuePolicy policy;
  std::vector<std::size_t> models;  ///< In the order that its items go through them.
  std::deque<ItemPtr> items{};
  int queued_weight = 0;
  Clock::time_point waiting_since = Clock::time_point::max();  ///< The arrival of the first overtaken item.
  std::map<std::uint64_t, ItemPtr> reorder{};
  int reorder_weight = 0;
  std::size_t deferred = 0;
  std::uint64_t taken = 0;
  std::uint64_t released = 0;
  std::size_t with_workers = 0;  ///< Or between two models.
  std::size_t unsettled = 0;
  bool in_line = false;
  std::uint64_t ticket = 0;    ///< Drawn as it joined the line.
  bool gap = false;            ///< An item was lost since the last one was taken.
  bool change_dropped = true;  ///< The last frame that the filters passed was not taken.
  bool change_failed = false;  ///< The last such frame that was released has no results.
  bool closed = false;         ///< What is pushed now is dropped, since its stream may have left.
  std::condition_variable changed{};
};

class Scheduler {
 public:
  Scheduler(std::size_t workers, const std::vector<BatchPolicy>& models, int most_requests = 128,
            bool until_stopped = false);

  /// Counters live as long as the scheduler, and queues until `forget`. A queue is open until `close`.
  StreamQueue& add_queue(const QueuePolicy& policy, std::vector<std::size_t> models = {0});
  SourceStats& add_counters(std::string source);
  std::vector<SourceStats> counters() const;
  void resume(StreamQueue& queue);
  void forget(StreamQueue& queue);  ///< Once it is retired.

  /// Reads or changes counters, under the mutex.
  template <class Use>
  void with_counters(Use&& use) {
    const Lock lock(mutex_);
    std::forward<Use>(use)();
  }

  /// Keeps it from being done, until `let_go` or `stop`. False if it is too late for that.
  bool hold();
  void let_go();

  /// How many items of all sources are processed, dropped or failed, until `abandon`.
  std::int64_t counted() const;

  // For readers. Those that return a bool say whether the queue takes more.
  bool wait_for_room(StreamQueue& queue);
  bool push(StreamQueue& queue, ItemPtr item);
  void skip(SourceStats& counters, std::int64_t count = 1, bool by_sampling = false);
  void count_failure(SourceStats& counters, const std::string& error);  ///< Of a source that gave no item.
  void close(StreamQueue& queue);

  /// For a live queue that turns out to read a recording, before its first item.
  void stop_dropping(StreamQueue& queue);
  void wait_until_settled(StreamQueue& queue);

  // For requests, from any thread. Each gets one reply, be it a refusal before `submit` returns.
  void submit(ItemPtr item);
  void reject(ItemPtr item, std::int64_t RequestStats::*fate);  ///< With its `failure`.
  void withdraw(const OpenRequest& request);
  void refuse_requests();  ///< From now on.

  /// Waits, at most until then, for requests to be too late. Returns false after `abandon`.
  bool expire_requests(Clock::time_point until);

  /// Answers all that are open, also those that workers hold.
  void fail_requests(const std::string& cause);
  RequestStats request_counters() const;
  int open_requests() const noexcept { return open_requests_; }

  // For workers.
  /// Waits for the next batch, whose items all have one `model`. Returns false when there will be none.
  bool take(Items& batch);
  void finish(Items& batch);
  bool has_one_request_only() const;  ///< There is no source, and a worker has the only request.

  // For the dispatcher.
  /// Waits a while for items whose turn has come, dropped ones too. Returns false once all is done.
  bool collect(Items& items, Clock::duration patience);
  void settle(Items& items);

  /// A collected item must wait for a sink. Its queue gives workers nothing until it is settled.
  void defer(Item& item);
  bool is_closed(const StreamQueue& queue) const;
  bool is_retired(const StreamQueue& queue) const;
  bool is_idle(const StreamQueue& queue) const;

  /// Drops what the queue holds, and takes no more.
  void refuse(StreamQueue& queue);
  void stop();
  void abandon();

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct ModelQueue {
    BatchPolicy batch;
    std::deque<StreamQueue*> line{};
    std::deque<ItemPtr> passed_on{};  ///< From an earlier model. They count as undelivered.
    std::deque<ItemPtr> requests{};

    bool empty() const { return line.empty() && passed_on.empty() && requests.empty(); }
    std::uint64_t ticket() const { return passed_on.empty() ? line.front()->ticket : 0; }
  };

  // Queues are bounded by weight: pictures are few, to save memory, and small inputs many, to save wake-ups.
  static constexpr int picture_weight = 64;
  static int weight_of(const Item& item);

  bool takes_more() const { return !stopping_ && (!active_.empty() || holds_ > 0); }
  bool is_done() const { return active_.empty() && (holds_ == 0 || stopping_) && open_requests_ == 0; }
  void notify_if_done();

  int capacity_of(const StreamQueue& queue) const;
  ItemPtr pop(StreamQueue& queue);
  ItemPtr pop_to_drop(StreamQueue& queue);
  void drop_front(StreamQueue& queue);
  void refuse_locked(StreamQueue& queue);
  bool is_ready(const StreamQueue& queue) const;
  void retire_if_done(StreamQueue& queue);
  void free_workers();

  ItemPtr pop_numbered(StreamQueue& queue);
  void line_up(StreamQueue& queue);
  Clock::time_point batch_due(std::size_t model) const;
  ModelQueue* longest_asked();
  ItemPtr take_from_line(ModelQueue& model);
  void fill(ModelQueue& model, Items& batch, bool request_first);
  void pass_on(ItemPtr item);
  void reorder(ItemPtr item);

  ItemPtr take_request(ModelQueue& model);
  bool close_request(const Item& item);
  Items take_waiting(const std::function<bool(const OpenRequest&)>& is_chosen,
                     std::int64_t RequestStats::*fate);
  void answer(Items& items);

  const int most_undelivered_;
  const int most_requests_;

  mutable std::mutex mutex_;
  std::condition_variable work_;
  std::condition_variable results_;
  std::unordered_set<std::shared_ptr<StreamQueue>> queues_;
  std::deque<SourceStats> counters_;
  std::unordered_set<StreamQueue*> active_;     // Open, or with unsettled items.
  std::unordered_set<StreamQueue*> held_back_;  // Their next is unchanged, but too much is undelivered.
  std::deque<ModelQueue> models_;
  std::uint64_t last_ticket_ = 0;
  Items deliverable_;
  int undelivered_ = 0;
  std::int64_t counted_ = 0;
  int holds_;
  bool stopping_ = false;
  bool abandoned_ = false;

  RequestStats requests_;
  std::unordered_set<std::shared_ptr<OpenRequest>> requests_with_workers_;
  std::atomic<int> open_requests_ = 0;  // Until their replies have returned. It changes under the mutex.
  bool refuses_requests_ = false;
  bool is_turn_of_requests_ = true;
  std::condition_variable expiry_;
  Clock::time_point next_expiry_{};
};

}  // namespace inferry::pipeline
