#include "inferry/pipeline.h"

#include <algorithm>
#include <utility>

#include "api/model_access.h"
#include "api/pipeline_impl.h"
#include "core/error.h"
#include "pipeline/requests/admission.h"

namespace inferry {

struct Feed::Impl {
  std::mutex mutex;
  std::shared_ptr<pipeline::Run> run;  // Set once, like the next, when the feed joins a run.
  pipeline::StreamPtr stream;
  bool closed = false;

  std::int64_t count = 0;
  pipeline::Clock::time_point first_push;
};

Feed::Feed(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}
Feed::Feed(Feed&& other) noexcept = default;
Feed::~Feed() { close(); }

Feed& Feed::operator=(Feed&& other) noexcept {
  if (this != &other) close();
  impl_ = std::move(other.impl_);
  return *this;
}

void Feed::close() {
  if (!impl_) return;
  const std::lock_guard lock(impl_->mutex);
  impl_->closed = true;
  if (impl_->run) impl_->stream->close();
}

bool Feed::push(const Frame& frame) {
  if (frame.empty()) fail_usage("the frame has no pixels; make it with Frame::wrap or Frame::read");
  return push(Input{.picture = frame});
}

bool Feed::push(Input input) {
  if (!impl_) return false;
  {
    const std::lock_guard lock(impl_->mutex);
    if (impl_->closed) return false;
    if (!impl_->run) fail_usage("the pipeline is not running; call start() before pushing to its feed");
  }
  pipeline::Stream& stream = *impl_->stream;
  if (impl_->run->stopped() || !stream.wait_for_room()) return false;

  pipeline::take_memory(input);
  if (impl_->count == 0) impl_->first_push = pipeline::Clock::now();
  if (!input.time && input.picture.time == 0)
    input.time = impl_->count == 0 ? 0 : pipeline::seconds_since(impl_->first_push);

  if (!stream.offer(pipeline::make_item({.input = std::move(input), .frame = impl_->count++}))) close();
  return true;
}

pipeline::RunRequest& Pipeline::Impl::unstarted() {
  if (used)
    fail_usage(
        "the pipeline has been started; add its models and sinks first, and make a new one for each run");
  return request;
}

pipeline::Run& Pipeline::Impl::running() const {
  if (!run) fail_usage("the pipeline is not running; call start() first, or run()");
  return *run;
}

std::vector<pipeline::StreamPtr> Pipeline::Impl::join(pipeline::SourceRequest source) const {
  std::optional<pipeline::Changed> changed = run->change({.added = {std::move(source)}});
  if (!changed)
    fail_usage("the run has ended, and takes no more sources; with until_stopped, it waits for them");
  return std::move(changed->added);
}

Pipeline::Pipeline(const PipelineOptions& options) : impl_(std::make_unique<Impl>()) {
  impl_->request.options = options;
  impl_->blur = options.blur;
}
Pipeline::Pipeline(const Model& model, const PipelineOptions& options) : Pipeline(options) {
  add_model(model);
}
Pipeline::Pipeline(Pipeline&& other) noexcept = default;

Pipeline::~Pipeline() {
  if (!impl_ || !impl_->run) return;
  stop();
  impl_->run->join();
}

void Pipeline::add_model(const Model& model, const std::string& name) {
  auto& models = impl_->unstarted().models;
  const auto clashes = [&](const pipeline::ModelSlot& other) {
    return name.empty() || other.name.empty() || other.name == name;
  };
  if (std::ranges::any_of(models, clashes)) fail_usage("with several models, each needs a name of its own");
  models.push_back({detail::ModelAccess::share(model), name});
}

void Pipeline::add_source(const std::string& source, const SourceOptions& options) {
  if (impl_->run) {
    impl_->join({source, impl_->with_blur(options)});
  } else {
    impl_->unstarted().sources.push_back({source, impl_->with_blur(options)});
  }
}

Feed Pipeline::add_feed(const std::string& name, const SourceOptions& options) {
  const auto feed = std::make_shared<Feed::Impl>();
  if (impl_->run) {
    feed->stream = impl_->join({name, impl_->with_blur(options), true}).at(0);
    feed->run = impl_->run;
  } else {
    impl_->unstarted().sources.push_back({name, impl_->with_blur(options), true});
    impl_->feeds.push_back(feed);
  }
  return Feed(feed);
}

bool Pipeline::remove_source(const std::string& name) {
  const std::optional<pipeline::Changed> changed = impl_->running().change({.removed_name = name});
  return changed && changed->has_removed;
}

std::function<void()> Pipeline::submit(Request request, OnReply on_reply) {
  if (!on_reply) fail_usage("the request's callback is empty");
  return impl_->running().submit(std::move(request), std::move(on_reply));
}

std::future<Result> Pipeline::submit(Request request) {
  const auto promise = std::make_shared<std::promise<Result>>();
  std::future<Result> reply = promise->get_future();
  submit(std::move(request), [promise](Result result, std::exception_ptr error) {
    error ? promise->set_exception(std::exchange(error, nullptr)) : promise->set_value(std::move(result));
  });
  return reply;
}

int Pipeline::open_requests() const noexcept {
  const pipeline::Run* run = impl_->started;
  return run != nullptr ? run->open_requests() : 0;
}

void Pipeline::add_sink(const std::string& sink) { impl_->unstarted().sinks.locations.push_back(sink); }

void Pipeline::add_sink(std::function<void(const Result&)> callback, Pictures pictures) {
  if (!callback) fail_usage("the sink's callback is empty");
  if (pictures == Pictures::on_host) {
    callback = [given = std::move(callback)](const Result& result) {
      if (!result.picture.device) return given(result);
      Result copy = result;
      copy.picture = copy.picture.to_host();
      given(copy);
    };
  }
  impl_->unstarted().sinks.on_result.push_back(std::move(callback));
}

void Pipeline::add_event_sink(std::function<void(const Event&)> callback) {
  if (!callback) fail_usage("the sink's callback is empty");
  impl_->unstarted().sinks.on_event.push_back(std::move(callback));
}

bool Pipeline::has_data_sink() const {
  const pipeline::RunRequest& request = impl_->unstarted();
  return pipeline::has_data_sink(request.sinks, request.factories.sinks, request.models);
}

void Pipeline::start() {
  if (impl_->unstarted().options.reload && !impl_->reloader)
    fail_usage("reload has no run file to follow; make the pipeline of one");
  impl_->used = true;
  const auto run = std::make_shared<pipeline::Run>(std::move(impl_->request));
  impl_->run = run;  // A callback may use it before `start` has returned.
  try {
    run->start();
  } catch (...) {
    impl_->run.reset();
    throw;
  }
  impl_->started = run.get();
  auto next = impl_->feeds.begin();
  for (const pipeline::StreamPtr& stream : run->first_streams()) {
    if (!stream->is_feed()) continue;
    Feed::Impl& feed = **next++;
    const std::lock_guard lock(feed.mutex);
    feed.run = run;
    feed.stream = stream;
    if (feed.closed) stream->close();
  }
  impl_->feeds.clear();
  if (impl_->reloader) impl_->reloader->start(run);
}

Stats Pipeline::wait() {
  if (const std::exception_ptr failure = impl_->running().join()) std::rethrow_exception(failure);
  return stats();
}

Stats Pipeline::run() {
  start();
  return wait();
}

void Pipeline::stop() noexcept { *impl_->stop = true; }

Stats Pipeline::stats() const { return impl_->run ? impl_->run->stats() : Stats{}; }

}  // namespace inferry
