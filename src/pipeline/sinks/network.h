// Sinks whose peer is on the network. None ever waits for it on the conductor's thread.
#pragma once

#include <future>
#include <thread>

#include "media/url.h"
#include "pipeline/route.h"
#include "pipeline/sinks/sink.h"

namespace inferry::pipeline {

/// What they may know of the run. It outlives them, but not a thread that they leave behind.
struct Surroundings {
  const std::deque<Route>& routes;
  std::function<Stats()> stats;
  std::function<std::shared_ptr<Link>(std::string name)> add_link;  ///< It will show in the run's counters.
};

// Each `check_` throws `UsageError` for what can never work, and opens nothing.
void check_mqtt(const media::Url& url, const std::vector<LanePlan>& lanes);
SinkPtr open_mqtt(const media::Url& url, const Surroundings& run);

SinkPtr open_rtsp(const media::Url& url, const Surroundings& run);

void check_live_view(const PipelineOptions& options);
SinkPtr open_live_view(const PipelineOptions& options, const Surroundings& run);

/// A name as one level of a topic or path: no spaces, slashes, wildcards or other punctuation.
std::string slug_of(std::string_view name);

/// Adds "-2", "-3" and so on to those that came before.
std::vector<std::string> told_apart(std::vector<std::string> names);

/// One for each route, all different.
std::vector<std::string> slugs_of(const std::deque<Route>& routes);

/// The item's picture with what all its models found, fit to be kept. Empty until `result` is its last.
std::optional<Result> overlay_of(const Result& result, const Item& item);

/// The picture with its results on it, no larger than people watch or brokers take.
std::string preview_jpeg(const Result& result);

/// A thread that talks to a peer. It owns what it uses, so that it can be left behind in a call that no
/// timeout reaches, such as the look-up of a name.
class Courier {
 public:
  explicit Courier(std::function<void()> body);
  Courier(const Courier&) = delete;
  Courier& operator=(const Courier&) = delete;
  ~Courier();

  /// Returns whether it has ended.
  bool wait_until(Clock::time_point deadline) const;

 private:
  std::future<void> ended_;
  std::thread thread_;
};

}  // namespace inferry::pipeline
