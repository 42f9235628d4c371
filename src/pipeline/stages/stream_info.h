#pragma once

#include <list>

#include "io/files.h"
#include "pipeline/stages/connection.h"
#include "pipeline/stages/counts.h"

namespace inferry::media {
class PacketSink;
}

namespace inferry::pipeline {

/// What a source does when the model is too slow; the same as the plugin ABI's INFERRY_FLOW_ values.
enum class Flow { file, live, lossless };

/// How sound is cut up: every `hop` samples, the last `window` of them.
struct AudioWindows {
  int sample_rate = 0;
  int window = 0;
  int hop = 0;

  bool operator==(const AudioWindows&) const = default;
};

/// What the models that a source feeds want of it.
struct InputKind {
  bool text = false;
  std::optional<AudioWindows> audio{};

  bool operator==(const InputKind&) const = default;
};

class Source;
struct SourceContext;

/// One reader's work: a video, camera, pipe or feed, or a series of stills.
struct StreamPlan {
  /// Stills share a stream, so that they need one thread and keep their order.
  struct Still {
    std::string path;  ///< As an `fs::path`, it would take several times the memory.
    std::size_t source;
  };
  using Open = std::function<std::unique_ptr<Source>(const StreamPlan&, const SourceContext&)>;

  std::vector<std::string> names{};  ///< The sources that it is counted under; one, but for stills.
  SourceOptions options{};
  std::vector<std::size_t> models{};
  InputKind input_kind{};
  Flow flow = Flow::file;
  std::size_t queue = 0;
  Open open{};  ///< A feed has none.

  fs::path file{};  ///< What `open` reads, if it is a file.
  std::vector<Still> stills{};
  std::vector<fs::path> trees{};  ///< The folders that were read with their subfolders to find its files.
  bool may_list_files = false;    ///< Only as it is read does a pipe show which files it names.
  bool is_camera = false;
  bool is_recorded = false;  ///< It reads files at its own pace, so it has an end, and can wait for its turn.

  std::vector<std::size_t> requests{};  ///< For each name, the number of the source that the user added.
  std::string given{};                  ///< That source as it was written, with any secret; not for stills.
};

/// What a stage may know of a stream. Any thread may ask. Those of the start live as long as the run; one
/// that joins later lives until the sinks have heard of its end, and its address may then go to another.
class StreamInfo : public std::enable_shared_from_this<StreamInfo> {
 public:
  explicit StreamInfo(StreamPlan planned) : plan(std::move(planned)), connection(name()) {}

  const std::string& name() const { return plan.names[0]; }
  /// Unlike `plan.options`, they follow a reload. The reference stays good as long as the stream.
  const SourceOptions& options() const { return *options_; }

  /// Keeps it beyond its end.
  std::shared_ptr<const StreamInfo> share() const { return {weak_from_this().lock(), this}; }

  bool is_feed() const { return !plan.open; }

  /// A camera's address may turn out to hold a recording. From then on these say what they would of a file.
  bool is_live() const { return plan.flow == Flow::live && !found_recording; }
  bool is_camera() const { return plan.is_camera && !found_recording; }
  bool is_recorded() const { return plan.is_recorded || found_recording; }

  /// "connecting", "online", "stalled", "offline" or "ended".
  std::string_view state() const;

  const StreamPlan plan;
  std::vector<std::string> labels;  ///< Those that its events may have, where they are known.
  ConnectionState connection;
  mutable Counts counts;
  mutable std::shared_ptr<media::PacketSink> packets;  ///< A sink may set it, before the stream is read.
  std::atomic<bool> done = false;  ///< Its source is closed, and all its items are settled.
  std::atomic<bool> found_recording = false;
  std::atomic<bool> stalled = false;  ///< From when an input is overdue until the next result.
  std::atomic<Clock::time_point> last_result = Clock::now();
  std::atomic<bool> removed = false;  ///< It was taken out of the run, and has not just come to its end.

  /// Of its first name in `Stats::sources`; any others follow. One that joins under the name of one that has
  /// left takes that one's place, and goes on with its counters.
  std::size_t place = 0;

 protected:
  const SourceOptions& keep(const SourceOptions& options) { return later_options_.emplace_back(options); }
  void use(const SourceOptions& kept) { options_ = &kept; }

 private:
  std::list<SourceOptions> later_options_;
  std::atomic<const SourceOptions*> options_ = &plan.options;
};

using Streams = std::vector<const StreamInfo*>;

/// Whether any source is live. Such a run must go on, whatever happens to a sink or a worker.
class Liveness {
 public:
  explicit Liveness(Streams streams) : live_(std::move(streams)) {
    std::erase_if(live_, std::not_fn(&StreamInfo::is_live));
  }

  bool is_live() const { return for_good_ || std::ranges::any_of(live_, &StreamInfo::is_live); }

  /// The run goes on until it is stopped, or a live source has joined it.
  void make_live() { for_good_ = true; }

  /// It is live only for addresses that have not answered yet, and those may hold recordings too.
  bool is_undecided() const;

 private:
  Streams live_;  // At the start.
  std::atomic<bool> for_good_ = false;
};

}  // namespace inferry::pipeline
