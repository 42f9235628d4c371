#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "inferry/export.h"
#include "inferry/input.h"
#include "inferry/model.h"
#include "inferry/result.h"

namespace inferry {

/// Wherever it is 0, inferry chooses.
struct PipelineOptions {
  int workers = 0;
  int threads = 0;           ///< The one budget of workers, runtimes and decoders.
  int batch = 0;             ///< For a model with a dynamic batch. A fixed batch is always the model's own.
  double batch_wait = 0.01;  ///< Seconds that an input may wait for its batch to fill.
  std::filesystem::path stats{};  ///< If set, receives `Stats::to_json` when the run ends.
};

/// Wherever it is 0, there is no limit.
struct SourceOptions {
  std::string name{};  ///< Stands in results and counters for the path of a video or stream.

  /// Keep only the newest picture when the model is too slow. A file is then played in real time.
  bool live = false;
  double max_age = 0;           ///< Seconds that a live input may wait for a worker.
  double fps = 0;               ///< Inputs to take from each second of the source's own time.
  std::int64_t max_frames = 0;  ///< End the source after this many results.

  std::vector<std::string> models{};  ///< The names of the models that see it; empty for all.
};

/// Once a run has ended, read = processed + dropped + failed.
struct SourceStats {
  std::string source{};
  std::int64_t read = 0;
  std::int64_t processed = 0;
  std::int64_t dropped = 0;
  std::int64_t failed = 0;
  std::string error{};  ///< The first failure's message.
};

struct INFERRY_API Stats {
  std::vector<SourceStats> sources{};
  double seconds = 0;
  int workers = 0;
  int threads = 0;         ///< Of each worker.
  bool cut_short = false;  ///< It was stopped before the end of a file.

  /// Whether nothing failed.
  bool ok() const;
  std::string to_json() const;
};

/// A source that the application fills, from one thread at a time. It ends when it is closed or destroyed.
class INFERRY_API Feed {
 public:
  Feed(Feed&& other) noexcept;
  Feed& operator=(Feed&& other) noexcept;
  ~Feed();

  /// Waits for room, unless the feed is live. Returns false, without taking it, once the feed has ended.
  /// Memory with an `owner` is shared, and must not change until it is let go; other memory is copied.
  /// An input without a time gets the seconds since the first.
  bool push(Input input);
  bool push(const Frame& frame);

  void close();

 private:
  friend class Pipeline;
  struct Impl;
  explicit Feed(std::shared_ptr<Impl> impl);
  std::shared_ptr<Impl> impl_;
};

/// Takes any number of sources through one or more models to sinks; docs/pipeline.md has the rules.
/// Add the parts, then run it, once. A failed input is logged and counted, and stops no other.
class INFERRY_API Pipeline {
 public:
  explicit Pipeline(const PipelineOptions& options = {});
  explicit Pipeline(const Model& model, const PipelineOptions& options = {});
  Pipeline(Pipeline&& other) noexcept;
  Pipeline& operator=(Pipeline&& other) = delete;

  /// Stops the run, and waits for it.
  ~Pipeline();

  /// With several models, each needs a name.
  void add_model(const Model& model, const std::string& name = {});

  /// A file, folder, glob, list, "-" or a plugin's source, as on the command line.
  /// An empty one stands for the plugins' own sources, which are also used if there is no source or feed.
  void add_source(const std::string& source, const SourceOptions& options = {});
  Feed add_feed(const std::string& name, const SourceOptions& options = {});

  /// "-", a .jsonl, .jpg, .png or .mp4 file, a folder or a plugin's sink, as on the command line.
  /// With no sink but those for pictures and video, the plugins' own sinks are used.
  void add_sink(const std::string& sink);

  /// It is called on one thread, in order within each source. If it throws, the run fails.
  void add_sink(std::function<void(const Result&)> callback);

  /// Whether, with what has been added, results go anywhere but into pictures and video.
  bool has_data_sink() const;

  /// Compiles the models, opens the sinks and starts reading.
  void start();

  /// Returns when every source has ended and every feed is closed, or soon after `stop`.
  /// Throws if a sink failed; `stats` then still has the counters.
  Stats wait();

  /// `start`, then `wait`.
  Stats run();

  /// Ends the run within two seconds. It may be called from any thread, and from a signal handler.
  void stop() noexcept;

  /// The counters so far. It may be called from any thread once `start` has returned.
  Stats stats() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace inferry
