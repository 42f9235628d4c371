#pragma once

#include "pipeline/analytic_chain.h"
#include "pipeline/scheduler.h"
#include "pipeline/setup/model_forms.h"
#include "pipeline/stages/factories.h"
#include "predict/predictor.h"

namespace inferry::pipeline {

/// What a source's options make of its pictures. A reload replaces it as a whole.
struct StreamSetup {
  const SourceOptions* options = nullptr;  ///< Its stream keeps them.
  std::vector<SlotPtr> slots{};            ///< For each of `StreamPlan::models`.
  std::vector<FilterPtr> filters{};

  /// The parts of a picture that a model is to see; none, without filters.
  std::vector<Rect> regions_of(const Frame& picture, const ModelSlot& slot) const;
};

using SetupPtr = std::shared_ptr<const StreamSetup>;

/// What all streams of a run are set up with.
struct StreamContext {
  const Factories& factories;
  const PipelineOptions& run;
  ModelForms& forms;
  Scheduler& scheduler;
  const std::atomic<bool>& stop;
};

/// The lowest score that a source with these options has a use for.
float least_score_for(const SourceOptions& options, const Factories& factories);

/// `options`, with those of `wanted` that can change while a source stays connected.
SourceOptions tuned(SourceOptions options, const SourceOptions& wanted);

/// A stream while it runs. Each group of members belongs to one thread at a time.
class Stream : public StreamInfo {
 public:
  explicit Stream(StreamPlan planned);

  /// Opens its filters and analytics, once the models are compiled. Throws `UsageError` for wrong options.
  void prepare(const StreamContext& context, const std::vector<SlotPtr>& models);

  /// Gives it a queue. Its counters are one for each name.
  void connect(std::vector<SourceStats*> counters, bool paused);

  /// Checks other options or models, and changes nothing. One thread calls it at a time.
  /// Null if it has left.
  SetupPtr propose(const SourceOptions* wanted, const std::vector<SlotPtr>& models);

  /// It takes no more. What waits is dropped, unless it is lossless.
  void remove();

  /// Reads the source to its end, on the calling thread.
  void read(SourceContext context);

  // For whoever reads or feeds it. Those that return a bool say whether it takes more.
  bool wait_for_room() { return context_->scheduler.wait_for_room(*queue); }
  bool offer(ItemPtr item);  ///< Samples, filters, and hands the item to the scheduler.
  void close() { context_->scheduler.close(*queue); }

  // For any thread.
  const std::string& source_of(const Item& item) const { return item.file.empty() ? name() : item.file; }
  void sign(const Item& item, Result& result) const;  ///< Says where and when it is from.
  SourceStats& counters(std::size_t source = 0) const { return *counters_[source]; }
  bool is_unfinished() const { return is_recorded() && !reached_end && !removed; }
  SetupPtr setup() const;  ///< Null once it has left.
  bool has_analytics() const;
  bool keeps(const std::string& model, const Detection& found, Size picture) const;

  std::shared_ptr<StreamQueue> queue;
  std::vector<std::string> needed_classes;  ///< By its analytics. No reload changes them.
  Heartbeat heartbeat;
  std::atomic<std::int64_t> expected;
  std::atomic<bool> reached_end = false;
  std::atomic<bool> stop = false;                ///< What its source is told.
  std::vector<std::atomic<bool>> names_removed;  ///< Stills of several sources may share a stream.
  std::atomic<bool> has_reader = false;
  std::atomic<bool> has_entered = false;  ///< The sinks know of it.
  std::atomic<bool> has_left = false;     ///< They have heard of its end.

  /// What its stateful models remember, by model.
  struct Memory {
    std::vector<predict::State> states{};
    const SourceStats* owner = nullptr;
    std::optional<std::uint64_t> lost_before{};  ///< The item after one whose worker hung.
  };

  /// Null unless it is serial. It is the worker's who has its item.
  std::shared_ptr<Memory> memory;

  /// For whoever makes changes: the latest that it was given, which the dispatcher may have yet to adopt.
  std::weak_ptr<const StreamSetup> proposed;

  // The dispatcher's.
  void adopt(SetupPtr setup, Events& events);
  void count_on_from(const Counts& former);  ///< Before its first result, and after the former's last.
  void let_go();                             ///< Of all that it needed to run.

  AnalyticChain analytics;
  Clock::time_point last_analysed{};  ///< When the last input that `analytics` got had arrived.
  std::vector<Result> last_results;   ///< As the models gave them, where a filter may repeat them.
  std::string last_error;
  bool has_reset = false;
  std::optional<Clock::time_point> dismissed;  ///< When its source was told to stop, while the run goes on.

 private:
  SetupPtr make_setup(const SourceOptions& wanted, const std::vector<SlotPtr>& models,
                      const StreamSetup* before) const;
  AnalyticChain open_analytics(const StreamSetup& setup, const StreamInfo& counted) const;
  void exchange(SetupPtr setup, AnalyticChain chain);

  bool is_stopped() const { return stop || context_->stop; }
  bool read_items(Source& source);
  bool is_sampled_out(const Item& item);
  void filter(Item& item) const;

  const StreamContext* context_ = nullptr;
  std::vector<SourceStats*> counters_;

  mutable std::mutex mutex_;  // For the next, and against a change of `analytics`.
  SetupPtr setup_;

  // The reader's.
  std::optional<double> last_sample_;
  std::int64_t offered_ = 0;
  bool skipped_ = false;
};

using StreamPtr = std::shared_ptr<Stream>;

}  // namespace inferry::pipeline
