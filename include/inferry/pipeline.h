#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "inferry/counting.h"
#include "inferry/export.h"
#include "inferry/input.h"
#include "inferry/model.h"
#include "inferry/request.h"
#include "inferry/result.h"

namespace inferry {

/// Wherever it is 0, inferry chooses.
struct PipelineOptions {
  int workers = 0;
  int threads = 0;           ///< The one budget of workers, runtimes and decoders.
  int batch = 0;             ///< For a model with a dynamic batch. A fixed batch is always the model's own.
  double batch_wait = 0.01;  ///< Seconds that an input may wait for its batch to fill.
  std::filesystem::path stats{};  ///< If set, receives `Stats::to_json` when the run ends.

  std::string serve{};  ///< If set, "PORT" or "ADDRESS:PORT" for the live view, metrics and health.

  /// By default $INFERRY_TOKEN. Only on loopback may there be none. Where there is one, every request must
  /// show it, on loopback and for /healthz too.
  std::string token{};

  bool overwrite = false;  ///< Replace files that inferry did not write.

  /// Seconds after which a worker that has not returned from an input counts as hung, and is replaced.
  /// If inferry chooses, only a live run has a limit; see docs/reference/pipeline.md.
  double worker_timeout = 0;

  // Limits on what live sources have written into each output folder; the oldest files go first. 0 for none.
  std::int64_t keep_size = 0;  ///< In bytes.
  double keep_for = 0;         ///< In seconds.

  std::filesystem::path clips{};  ///< If set, a folder for a video around each event.
  double clip_before = 3;         ///< In seconds, like the next.
  double clip_after = 3;

  /// Where a live run keeps the totals of its lines and zones; by default, in the user's state folder.
  std::filesystem::path totals{};

  bool reload = false;         ///< Follow changes to the run file.
  bool until_stopped = false;  ///< Go on without any source, for requests and for sources that come later.

  // Limits on requests; see docs/reference/serving.md.
  int max_requests = 128;  ///< That wait for a worker.
  double request_timeout = 30;
  std::int64_t max_pixels = 40'000'000;
  std::int64_t max_body = std::int64_t{32} << 20;
  int max_connections = 256;

  std::filesystem::path tls_cert{};  ///< With its key, `serve` speaks HTTPS.
  std::filesystem::path tls_key{};

  /// Hidden in each added source that names none, and in requests' pictures beside those of any source.
  std::vector<std::string> blur{};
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

  // The rest is explained in docs/reference/options.md.
  std::string decoder = "auto";  ///< Or "software", "rkmpp", "jetson", "nvdec", "vaapi" or "v4l2".
  double timeout = 10;           ///< Seconds of silence after which a camera is called again.
  double max_backoff = 10;       ///< The longest pause between two such attempts.

  /// The least score to report, by class name or number, or under "" for all others. It beats the model's.
  std::map<std::string, float> thresholds{};

  /// Where a box's centre must lie: a rectangle's two corners, or a polygon's, each {x, y}.
  /// They are fractions of the picture, from 0 to 1.
  std::vector<std::array<double, 2>> roi{};

  bool track = false;
  bool events = false;        ///< Tracks, and writes an `Event` where a result would have been a line.
  double appear_after = 0.5;  ///< Seconds for which an object must be seen.
  double gone_after = 3;      ///< Seconds for which it may be missed, and still keep its track.

  std::vector<std::vector<std::array<double, 2>>> more_rois{};  ///< A box may lie in any of these instead.
  bool recursive = false;                                       ///< Read a folder's subfolders too.
  std::filesystem::path ca_file{};  ///< The certificate of a camera that signed its own, or its authority's.
  std::string rtsp_transport = "tcp";  ///< Or "udp".

  // See docs/reference/tracking.md. A line or zone may have its own of the last four.
  std::vector<Line> lines{};
  std::vector<Zone> zones{};
  std::vector<std::string> count_classes{};  ///< Empty for all.
  CountBy count_by = CountBy::foot;
  double max_dwell = 0;   ///< Seconds in a zone, beyond which there is an event.
  int max_occupancy = 0;  ///< Likewise, objects in a zone.

  // See docs/reference/filters.md.
  bool motion = false;        ///< A still frame skips the model, and repeats the last result.
  double motion_recheck = 3;  ///< Seconds after which the model looks in any case.
  std::vector<std::vector<std::array<double, 2>>> motion_masks{};  ///< Where movement does not count.
  std::optional<Size> tile{};  ///< In pixels of the source; with a size of 0, inferry chooses.
  float tile_overlap = 0.2F;
  bool crop_to_roi = false;  ///< The model sees only the rectangle around the regions.

  std::vector<std::string> blur{};  ///< The classes to hide in every picture.

  bool operator==(const SourceOptions&) const = default;
};

/// How a camera, broker or server is doing. One that is neither online nor has failed is still being called.
struct Connection {
  bool online = false;
  std::int64_t failures = 0;  ///< Attempts that failed, and connections that were lost.
  std::string error{};        ///< The last one's cause.
};

/// Once a run has ended, read = processed + dropped + failed.
struct SourceStats {
  std::string source{};
  std::int64_t read = 0;
  std::int64_t processed = 0;
  std::int64_t dropped = 0;
  std::int64_t failed = 0;
  std::string error{};  ///< The first failure's message.

  std::string decoder{};                   ///< Of a video: "software", or the hardware in use.
  std::optional<Connection> connection{};  ///< Of a camera.

  std::int64_t still = 0;  ///< Those of the processed for which the model was skipped.
  std::map<std::string, LineCounts> lines{};
  std::map<std::string, ZoneCounts> zones{};

  std::int64_t sampled = 0;  ///< Those of the dropped that `fps` left out.
  bool ended = false;        ///< It has ended or was removed, and the sinks have all its results.
};

/// Each request that was received is in one of the other counts.
struct RequestStats {
  std::int64_t received = 0;
  std::int64_t waiting = 0;  ///< For a worker, now.
  std::int64_t working = 0;  ///< With a worker, now.
  std::int64_t processed = 0;
  std::int64_t invalid = 0;  ///< By the caller's fault.
  std::int64_t failed = 0;
  std::int64_t overloaded = 0;
  std::int64_t too_late = 0;
  std::int64_t withdrawn = 0;

  double waited_seconds = 0;  ///< By all that a worker took.
};

/// A sink on the network, or another that has failed beside a live source. It counts messages or pictures.
struct SinkStats {
  std::string sink{};
  std::int64_t sent = 0;
  std::int64_t missed = 0;
  Connection connection{};
};

struct INFERRY_API Stats {
  std::vector<SourceStats> sources{};
  double seconds = 0;
  int workers = 0;
  int threads = 0;         ///< Of each worker.
  bool cut_short = false;  ///< It was stopped before the end of a file.
  std::vector<SinkStats> sinks{};
  int hung_workers = 0;  ///< Workers that did not return from an input in time, and were replaced.

  /// Threads that had not returned from a runtime, plugin or sink when the run ended.
  int abandoned_threads = 0;

  RequestStats requests{};

  /// Whether no source's input failed.
  bool ok() const;
  std::string to_json() const;
};

/// An object has come into a source's view or has left it, or has met one of its lines or zones.
struct INFERRY_API Event {
  enum class Kind { appeared, gone, crossed, entered, left, overstayed, crowded };

  Kind kind = Kind::appeared;

  /// Its `frame`, `time` and `clock` are the event's; in an outage, `frame` is the last that came.
  /// Its picture and its one detection are of the moment at which the object has scored best so far.
  Result result{};

  // In the source's own time.
  double first_seen = 0;
  double best_seen = 0;
  double last_seen = 0;

  std::filesystem::path file{};  ///< Where a sink has saved the picture, if one has.

  /// A UUID that an object's two events share. Unlike its track, it is unique across sources and runs.
  std::string id{};

  std::string line{};       ///< The one that was crossed.
  std::string direction{};  ///< "in" or "out".
  std::string zone{};
  double dwell = 0;   ///< Seconds in the zone, where it has left or overstayed.
  int occupancy = 0;  ///< How many are in the zone now.

  std::filesystem::path clip{};  ///< The video around it, which is complete `clip_after` seconds later.

  /// One line, as the command prints it, without the line break.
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

/// `as_stored` leaves a hardware decoder's pictures on its device, until `Frame::to_host` is called.
enum class Pictures { on_host, as_stored };

struct RunFile;

/// Takes any number of sources through one or more models to sinks; see docs/reference/pipeline.md.
/// Add the parts, then run it, once. A failed input is logged and counted, and stops no other.
/// Once `start` has returned, any thread or callback may add and remove sources, and submit requests.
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

  /// A file, folder, glob, list, "-", camera or plugin's source, as on the command line.
  /// An empty one stands for the plugins' own sources, which are also used if there is no source or feed.
  void add_source(const std::string& source, const SourceOptions& options = {});
  Feed add_feed(const std::string& name, const SourceOptions& options = {});

  /// Removes the sources and feeds that have this name, or were added as this. It does not wait: what the
  /// workers hold of them still reaches the sinks. Returns false if there is none, or none that still runs.
  bool remove_source(const std::string& name);

  /// "-", a .jsonl, .jpg, .png or .mp4 file, a folder, a URL or a plugin's sink, as on the command line.
  /// With no sink but those for pictures and video, the plugins' own sinks are used.
  void add_sink(const std::string& sink);

  /// All callbacks are called on one thread, in order within each source. If one throws, the run fails.
  void add_sink(std::function<void(const Result&)> callback, Pictures pictures = Pictures::on_host);

  /// Likewise, for the sources that have `events`. The callbacks above still get each of their results.
  void add_event_sink(std::function<void(const Event&)> callback);

  /// Whether, with what has been added, results go anywhere but into pictures and video.
  bool has_data_sink() const;

  /// Compiles the models, opens the sinks and starts reading.
  void start();

  /// Its one reply is a result or an error: `Overloaded`, `TooLate`, a `UsageError` if the request is at
  /// fault, or another `Error` if the pipeline is. Memory is shared or copied as by `Feed::push`.
  std::future<Result> submit(Request request);

  /// What it returns withdraws the request if that still waits for a worker; the reply is then `TooLate`.
  std::function<void()> submit(Request request, OnReply on_reply);

  /// How many requests have yet to get their reply. It may be called from a signal handler.
  int open_requests() const noexcept;

  /// Returns when every source has ended and every feed is closed, or soon after `stop`.
  /// Throws if a sink failed or workers kept hanging; `stats` then still has the counters.
  Stats wait();

  /// `start`, then `wait`.
  Stats run();

  /// Ends the run within two seconds of the last reply to the requests that it has accepted.
  /// It may be called from any thread, and from a signal handler.
  void stop() noexcept;

  /// The counters so far. It may be called from any thread once `start` has returned.
  Stats stats() const;

 private:
  friend struct RunFile;
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace inferry
