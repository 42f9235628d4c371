#pragma once

#include "pipeline/analytic_chain.h"
#include "pipeline/scheduler.h"
#include "pipeline/stages/factories.h"
#include "predict/predictor.h"

namespace inferry::pipeline {

/// A stream while it runs. Each group of members belongs to one thread at a time.
class Stream : public StreamInfo {
 public:
  explicit Stream(StreamPlan planned);

  /// Sets up its queue, counters and analytics, once the models are compiled.
  void prepare(Scheduler& scheduler, const Models& models, const Factories& factories,
               const PipelineOptions& run);

  /// Reads the source to its end, on the calling thread.
  void read(SourceContext context);

  // For whoever reads or feeds it. Those that return a bool say whether it takes more.
  bool wait_for_room() { return scheduler_->wait_for_room(*queue); }
  bool offer(ItemPtr item);  ///< Samples, and hands the item to the scheduler.
  void close() { scheduler_->close(*queue); }

  const std::string& source_of(const Item& item) const { return item.file.empty() ? name() : item.file; }

  StreamQueue* queue = nullptr;
  std::vector<FilterPtr> filters;
  Heartbeat heartbeat;
  std::atomic<std::int64_t> expected;
  std::atomic<bool> reached_end = false;

  /// What its stateful models remember, by model.
  struct Memory {
    std::vector<predict::State> states{};
    const SourceStats* owner = nullptr;
    std::optional<std::uint64_t> lost_before{};  ///< The item after one whose worker hung.
  };

  /// Null unless it is serial. It is the worker's who has its item.
  std::shared_ptr<Memory> memory;

  // The dispatcher's.
  AnalyticChain analytics;
  Clock::time_point last_analysed{};  ///< When the last input that `analytics` got had arrived.
  std::vector<Result> last_results;   ///< As the models gave them, where a filter may repeat them.
  std::string last_error;
  bool has_reset = false;

 private:
  bool read_items(Source& source, const std::atomic<bool>& stop);

  Scheduler* scheduler_ = nullptr;
  std::vector<SourceStats*> counters_;

  // The reader's.
  std::optional<double> last_sample_;
  std::int64_t offered_ = 0;
  bool skipped_ = false;
};

}  // namespace inferry::pipeline
