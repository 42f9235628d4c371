// A pipeline whose results, events and replies wait in queues until Python takes them.
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "binding.h"

namespace inferry::python {
namespace {

using News = std::variant<Result, Event>;

/// The request's number, its result, and else the name of its error's class and the message.
using Reply = std::tuple<std::int64_t, Result, std::string, std::string>;

Reply reply_of(std::int64_t number, Result result, const std::exception_ptr& failure) {
  try {
    if (failure) std::rethrow_exception(failure);
    return {number, std::move(result), "", ""};
  } catch (const Overloaded& error) {
    return {number, Result{}, "Overloaded", error.what()};
  } catch (const TooLate& error) {
    return {number, Result{}, "TooLate", error.what()};
  } catch (const TooLarge& error) {
    return {number, Result{}, "TooLarge", error.what()};
  } catch (const UsageError& error) {
    return {number, Result{}, "UsageError", error.what()};
  } catch (const std::exception& error) {
    return {number, Result{}, "Error", error.what()};
  }
}

struct Ticket {
  std::function<void()> withdraw;
};

/// Goes with an input as the deleter of an empty attachment, and tells apart the feeds that have had one
/// name.
struct FeedTag {
  int generation;
  void operator()(void* /*nothing*/) const {}
};

class Run {
 public:
  explicit Run(Pipeline pipeline) : pipeline_(std::move(pipeline)) {}
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;

  ~Run() {
    abandon();
    if (waiter_.joinable()) waiter_.join();
  }

  Pipeline& pipeline() { return pipeline_; }

  void start(bool keeps_results, bool keeps_events) {
    if (keeps_results)
      pipeline_.add_sink([this](const Result& result) { keep(result); }, Pictures::as_stored);
    if (keeps_events) pipeline_.add_event_sink([this](const Event& event) { keep(event); });
    pipeline_.start();
    const std::lock_guard lock(mutex_);
    waiter_ = std::thread([this] { await_end(); });
  }

  /// Empty if none came in that time, or none will.
  std::optional<News> next(double seconds) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, std::chrono::duration<double>(seconds),
                      [&] { return ended_ || !waiting_.empty(); });
    if (waiting_.empty()) return std::nullopt;
    News news = std::move(waiting_.front());
    waiting_.pop_front();
    changed_.notify_all();
    return news;
  }

  Ticket submit(std::int64_t number, Request request) {
    return {
        pipeline_.submit(std::move(request), [this, number](Result result, const std::exception_ptr& error) {
          const std::lock_guard lock(mutex_);
          replies_.push_back(reply_of(number, std::move(result), error));
          replied_.notify_one();
        })};
  }

  std::optional<Reply> next_reply(double seconds) {
    std::unique_lock lock(mutex_);
    if (!replied_.wait_for(lock, std::chrono::duration<double>(seconds), [&] { return !replies_.empty(); }))
      return std::nullopt;
    Reply reply = std::move(replies_.front());
    replies_.pop_front();
    return reply;
  }

  /// Whether the run has ended and every result is taken. Throws what a sink failed with.
  bool finished() {
    const std::lock_guard lock(mutex_);
    if (!ended_ || !waiting_.empty()) return false;
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
    return true;
  }

  /// Stops the run without anybody taking its results, and waits until its files are closed.
  void abandon() {
    pipeline_.stop();
    std::unique_lock lock(mutex_);
    abandoned_ = true;
    waiting_.clear();
    changed_.notify_all();
    if (waiter_.joinable()) changed_.wait(lock, [&] { return ended_; });
  }

  Stats stats() {
    const std::lock_guard lock(mutex_);
    return waiter_.joinable() ? pipeline_.stats() : Stats{};
  }

 private:
  /// Results hold pictures, so a slow reader must hold back the workers.
  static constexpr std::size_t capacity = 4;

  void keep(News news) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return abandoned_ || waiting_.size() < capacity; });
    if (!abandoned_) waiting_.push_back(std::move(news));
    changed_.notify_all();
  }

  void await_end() {
    std::exception_ptr failure;
    try {
      pipeline_.wait();
    } catch (...) {
      failure = std::current_exception();
    }
    const std::lock_guard lock(mutex_);
    failure_ = failure;
    ended_ = true;
    changed_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<News> waiting_;
  std::condition_variable replied_;
  std::deque<Reply> replies_;
  bool ended_ = false;
  bool abandoned_ = false;
  std::exception_ptr failure_;
  Pipeline pipeline_;
  std::thread waiter_;
};

SourceOptions source_options(const RunFile& run, const std::string& name,
                             const std::vector<std::string>& models) {
  SourceOptions options = run.source_defaults;
  options.name = name;
  options.models = models;
  return options;
}

nb::object to_python(const std::optional<Connection>& connection) {
  if (!connection) return nb::none();
  return python_class("Connection")("online"_a = connection->online, "failures"_a = connection->failures,
                                    "error"_a = connection->error);
}

nb::object to_python(const SourceStats& source) {
  nb::dict lines;
  for (const auto& [name, line] : source.lines)
    lines[nb::cast(name)] = python_class("LineCounts")(line.in, line.out);
  nb::dict zones;
  for (const auto& [name, zone] : source.zones)
    zones[nb::cast(name)] = python_class("ZoneCounts")(zone.entered, zone.now);
  return python_class("SourceStats")(
      "source"_a = source.source, "read"_a = source.read, "processed"_a = source.processed,
      "dropped"_a = source.dropped, "failed"_a = source.failed, "error"_a = source.error,
      "decoder"_a = source.decoder, "connection"_a = to_python(source.connection), "still"_a = source.still,
      "sampled"_a = source.sampled, "lines"_a = lines, "zones"_a = zones, "ended"_a = source.ended);
}

nb::object to_python(const RequestStats& requests) {
  return python_class("RequestStats")(
      "received"_a = requests.received, "waiting"_a = requests.waiting, "working"_a = requests.working,
      "processed"_a = requests.processed, "invalid"_a = requests.invalid, "failed"_a = requests.failed,
      "overloaded"_a = requests.overloaded, "too_late"_a = requests.too_late,
      "withdrawn"_a = requests.withdrawn, "waited_seconds"_a = requests.waited_seconds);
}

nb::object stats_of(Run& run) {
  const Stats stats = without_gil([&] { return run.stats(); });
  nb::list sources;
  for (const SourceStats& source : stats.sources) sources.append(to_python(source));
  nb::list sinks;
  for (const SinkStats& sink : stats.sinks) {
    sinks.append(python_class("SinkStats")("sink"_a = sink.sink, "sent"_a = sink.sent,
                                           "missed"_a = sink.missed,
                                           "connection"_a = to_python(sink.connection)));
  }
  return python_class("Stats")("sources"_a = sources, "sinks"_a = sinks, "seconds"_a = stats.seconds,
                               "workers"_a = stats.workers, "threads"_a = stats.threads,
                               "cut_short"_a = stats.cut_short, "hung_workers"_a = stats.hung_workers,
                               "requests"_a = to_python(stats.requests));
}

}  // namespace

void bind_pipeline(nb::module_& module) {
  using Names = std::vector<std::string>;
  nb::class_<Feed>(module, "Feed")
      .def(
          "push",
          [](Feed& feed, Input input, int generation) {
            if (generation > 0) input.attachment = std::shared_ptr<void>(nullptr, FeedTag{generation});
            return feed.push(std::move(input));
          },
          WithoutGil())
      .def("close", &Feed::close, WithoutGil());
  module.def("generation_of", [](const Result& result) {
    const FeedTag* tag = std::get_deleter<FeedTag>(result.attachment);
    return tag != nullptr ? tag->generation : 0;
  });
  nb::class_<Ticket>(module, "Ticket")
      .def(
          "withdraw", [](const Ticket& ticket) { ticket.withdraw(); }, WithoutGil());

  nb::class_<Run>(module, "Run")
      .def_static(
          "empty",
          [](const RunFile& file) {
            PipelineOptions options = file.options;
            options.blur =
                file.source_defaults.blur;  // It holds for requests too, also while there is no source.
            return new Run(Pipeline(options));
          })
      .def_static(
          "of", [](const RunFile& file) { return new Run(file.make_pipeline()); }, WithoutGil())
      .def("add_model", [](Run& run, const Model& model,
                           const std::string& name) { run.pipeline().add_model(model, name); })
      .def(
          "add_source",
          [](Run& run, const std::string& source, const RunFile& file, const std::string& name,
             const Names& models) { run.pipeline().add_source(source, source_options(file, name, models)); },
          WithoutGil())
      .def(
          "add_feed",
          [](Run& run, const std::string& name, const RunFile& file, const Names& models) {
            return run.pipeline().add_feed(name, source_options(file, "", models));
          },
          WithoutGil())
      .def(
          "remove_source",
          [](Run& run, const std::string& name) { return run.pipeline().remove_source(name); }, WithoutGil())
      .def("submit",
           [](Run& run, std::int64_t number, const Input& input, const nb::bytes& encoded,
              const std::string& model, const Recipe& recipe, double timeout) {
             Request request{input, std::string(encoded.c_str(), encoded.size()), model, recipe, timeout};
             return without_gil([&] { return run.submit(number, std::move(request)); });
           })
      .def("next_reply", &Run::next_reply, WithoutGil())
      .def("add_sink", [](Run& run, const std::string& sink) { run.pipeline().add_sink(sink); })
      .def("start", &Run::start, WithoutGil())
      .def("next", &Run::next, WithoutGil())
      .def("finished", &Run::finished)
      .def("stop", [](Run& run) { run.pipeline().stop(); })
      .def("abandon", &Run::abandon, WithoutGil())
      .def("stats", stats_of);
}

}  // namespace inferry::python
