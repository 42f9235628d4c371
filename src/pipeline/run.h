// The way of a frame, a file for each step:
//
//   stream.cpp          A reader's thread takes it from its `Source`, samples and filters.
//   scheduler.cpp       It waits in its models' queues, and afterwards for the frames before it.
//   worker.cpp          A worker's thread takes it through a model.
//   delivery.cpp        The dispatcher's thread takes its results through analytic_chain.cpp to each `Sink`.
//
// A request comes through requests/admission.cpp to the scheduler, and its worker answers it.
//
// A change to the sources is checked and made on its caller's thread, in run_changes.cpp. It never waits for
// the dispatcher, who may be in the caller's own callback. What is left to do goes through an inbox to
// run_streams.cpp.
#pragma once

#include "pipeline/delivery.h"
#include "pipeline/roster.h"
#include "pipeline/setup/budget.h"
#include "pipeline/setup/stream_planner.h"
#include "pipeline/threads/worker_pool.h"

namespace inferry::pipeline {

struct RunRequest {
  PipelineOptions options{};
  Models models{};
  std::vector<SourceRequest> sources{};
  SinkRequests sinks{};
  Factories factories{};
  std::shared_ptr<std::atomic<bool>> stop = std::make_shared<std::atomic<bool>>(false);
};

/// Sources are numbered from 0, in the order that they were added.
struct Changes {
  std::vector<SourceRequest> added{};
  std::set<std::size_t> removed{};
  std::optional<std::string> removed_name{};
  std::map<std::size_t, SourceOptions> tuned{};  ///< Only what `tuned` takes of them counts.

  /// By their places. They differ from the run's only in what they report.
  std::map<std::size_t, std::shared_ptr<predict::LoadedModel>> models{};
};

struct Changed {
  std::size_t first_number = 0;  ///< Of the added sources.
  std::vector<StreamPtr> added{};
  bool has_removed = false;
};

/// A pipeline's threads: a reader for each stream, the workers, their supervisor, and the dispatcher, who
/// starts readers, feeds the sinks and ends the run. Readers and workers hold the run alive, so one that is
/// stuck in foreign code can be left behind.
class Run : public std::enable_shared_from_this<Run> {
 public:
  explicit Run(RunRequest request);

  /// Returns once the workers are ready and the sinks open.
  void start();

  /// Waits for the end, and returns what failed the run, if anything did.
  std::exception_ptr join();

  // For any thread.
  Stats stats() const;
  const std::vector<StreamPtr>& first_streams() const { return first_streams_; }
  bool stopped() const { return *stop_; }
  std::function<void()> submit(Request request, OnReply on_reply);
  int open_requests() const noexcept { return scheduler_->open_requests() + *unsent_replies_; }

  /// Makes all of them, or throws and makes none. Nothing, if the run has ended or is ending.
  std::optional<Changed> change(Changes changes);

 private:
  struct Reader {
    StreamPtr stream;
    RunThread thread;
  };

  struct Inbox {
    std::vector<Joiner> joined{};
    std::vector<std::pair<StreamPtr, SetupPtr>> retuned{};
    std::vector<StreamPtr> dismissed{};
  };

  CpuGate* gate() { return gate_ ? &*gate_ : nullptr; }
  std::vector<StreamPtr> plan_streams(StreamPlanner& planner, std::vector<SourceRequest>& sources) const;
  void compile_models();
  void dispatch();
  void supervise();
  void tell_sources_to_stop();
  void conclude(std::optional<Clock::time_point> stopped);
  void end_threads(Clock::time_point deadline);

  // run_changes.cpp
  void post(Inbox news);

  // run_streams.cpp
  void tend_streams();
  void read_inbox();
  void enter(const Joiner& joiner);
  void follow(const StreamPtr& stream);
  void start_reader(const StreamPtr& stream);
  void tend_readers();
  void tend_dismissed();
  void tend_watched();
  void leave_if_done(Stream& stream);  // Once it is dismissed.
  void leave(Stream& stream);
  void report_progress(bool finished);

  const PipelineOptions options_;
  Models models_;
  const Factories factories_;
  const std::shared_ptr<std::atomic<bool>> stop_;
  const std::shared_ptr<std::atomic<int>> unsent_replies_ = std::make_shared<std::atomic<int>>(0);
  bool all_have_events_ = false;
  Budget budget_;
  std::optional<CpuGate> gate_;
  std::optional<ModelForms> forms_;
  std::optional<Scheduler> scheduler_;
  std::optional<StreamContext> stream_context_;
  std::vector<StreamPtr> first_streams_;
  Streams stream_infos_;
  std::optional<Roster> roster_;
  std::optional<Liveness> liveness_;
  OutputGuard guard_;
  std::optional<SinkSet> sinks_;
  std::optional<WorkerPool> workers_;
  std::optional<Delivery> delivery_;
  std::atomic<Clock::time_point> started_ = Clock::now();
  std::atomic<double> seconds_ = -1;  // Once it has ended.
  std::atomic<bool> is_over_ = false;
  std::atomic<bool> cut_short_ = false;
  std::atomic<int> abandoned_threads_ = 0;
  std::thread dispatcher_;
  std::thread supervisor_;
  std::exception_ptr workers_failure_;  // The supervisor's.

  std::mutex changes_mutex_;  // For a whole change, and the next.
  std::optional<StreamPlanner> planner_;
  std::mutex inbox_mutex_;
  Inbox inbox_;

  // The dispatcher's.
  std::vector<Joiner> joining_;
  std::deque<StreamPtr> unread_;
  std::vector<Reader> readers_;
  std::vector<StreamPtr> watched_;  // Cameras and feeds.
  std::vector<StreamPtr> dismissed_;
  std::size_t open_files_ = 0;
  std::int64_t expected_of_ended_ = 0;
  bool has_feeds_ = false;
  bool has_left_unfinished_ = false;
  bool has_had_recording_ = false;
};

}  // namespace inferry::pipeline
