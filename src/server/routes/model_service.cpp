#include "server/routes/model_service.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <array>
#include <thread>

#include "core/text.h"
#include "pipeline/hiding.h"
#include "predict/loaded_model.h"

namespace inferry::server {
namespace {

[[noreturn]] void refuse_while_stopping() { refuse(503, "the server is stopping"); }

/// It adds one to the count while it lives.
std::shared_ptr<void> counted_in(const std::shared_ptr<std::atomic<int>>& count) {
  ++*count;
  return {nullptr, [count](void* /*nothing*/) { --*count; }};
}

/// What a connection's thread and the workers share of one call.
struct Pending {
  Pending(std::size_t requests, ModelService::MakeReply how, std::shared_ptr<MemoryLease> lease,
          std::shared_ptr<std::atomic<int>> unsent)
      : make(std::move(how)),
        unsent_replies(std::move(unsent)),
        memory(std::move(lease)),
        results(requests),
        missing(requests) {}

  void take(std::size_t index, Result result, const std::exception_ptr& fault) {
    const std::lock_guard lock(mutex);
    if (!error) error = fault;
    if (index == 0) queued_seconds = std::max(pipeline::seconds_since(start) - result.timing.latency, 0.0);
    Frame picture = std::exchange(result.picture, {});
    results[index] = std::move(result);
    if (--missing > 0) return;
    results[0].picture = std::move(picture);
    try {
      if (!error) reply = make(results);
      if (!memory->resize(reply.body.size())) refuse_for_memory();
      // Before the scheduler closes the request, so that it never looks as if all were done.
      if (!error) unsent_result = counted_in(unsent_replies);
    } catch (const std::exception&) {
      error = std::current_exception();
      reply = {};
    }
    results.clear();
    memory.reset();
    eventfd_write(done.get(), 1);
  }

  const pipeline::Clock::time_point start = pipeline::Clock::now();
  const Descriptor done{eventfd(0, EFD_CLOEXEC)};
  const ModelService::MakeReply make;
  const std::shared_ptr<std::atomic<int>> unsent_replies;

  std::mutex mutex;
  std::shared_ptr<MemoryLease> memory;
  std::vector<Result> results;
  std::size_t missing;
  double queued_seconds = 0;
  std::exception_ptr error;
  Reply reply;
  std::shared_ptr<void> unsent_result;
};

std::string stem_of(const runtime::Artifact& artifact) {
  if (artifact.path.empty()) return "model";
  const fs::path given(artifact.name);
  return (given.has_filename() ? given : given.parent_path()).stem().string();
}

}  // namespace

ServedModel::ServedModel(const pipeline::ModelSlot& its_slot)
    : slot(its_slot),
      name_(slot.name.empty() ? stem_of(slot.model->network().artifacts().front()) : slot.name) {}

const ModelInfo& ServedModel::info() const {
  const std::lock_guard lock(mutex_);
  if (!info_) {
    info_ = slot.model->info();
    info_->layers = std::vector<Layer>();
  }
  return *info_;
}

ModelService::ModelService(const pipeline::SinkContext& context)
    : options_(context.options),
      stop_(context.stop),
      unsent_replies_(context.unsent_replies),
      closing_(eventfd(0, EFD_CLOEXEC)) {
  if (!closing_) fail("cannot start the server; raise the limit on open files");
  for (const pipeline::ModelSlot& slot : context.models) models_.emplace_back(slot);
}

void ModelService::connect(const pipeline::SinkContext& context) {
  submit_ = context.submit;
  std::vector<predict::LoadedModel*> loaded;
  for (const ServedModel& model : models_) loaded.push_back(model.slot.model.get());
  if (!options_.blur.empty()) pipeline::check_hidden_classes(options_.blur, loaded);
  hide(options_.blur);
  for (const pipeline::StreamInfo* stream : context.streams) hide(stream->options().blur);
}

void ModelService::open() {
  const std::lock_guard lock(mutex_);
  state_ = State::open;
  changed_.notify_all();
}

void ModelService::close() {
  {
    const std::lock_guard lock(mutex_);
    if (std::exchange(state_, State::closed) == State::closed) return;
  }
  changed_.notify_all();
  eventfd_write(closing_.get(), 1);
  const auto deadline = pipeline::Clock::now() + pipeline::to_duration(options_.request_timeout);
  while (*unsent_replies_ > 0 && pipeline::Clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
}

bool ModelService::is_ready() const {
  const std::lock_guard lock(mutex_);
  return state_ == State::open && !stop_;
}

void ModelService::wait_until_open() const {
  std::unique_lock lock(mutex_);
  if (!changed_.wait_for(lock, pipeline::to_duration(options_.request_timeout),
                         [this] { return state_ != State::loading; }))
    refuse(503, "the models are still being compiled; wait for /v2/health/ready");
  if (state_ == State::closed) refuse_while_stopping();
}

std::vector<std::string> ModelService::names() const {
  std::vector<std::string> all;
  for (const ServedModel& model : models_) all.push_back(model.name());
  return all;
}

const ServedModel& ModelService::find(std::string_view name) const {
  const auto found = std::ranges::find(models_, name, &ServedModel::name);
  if (found != models_.end()) return *found;
  name = name.substr(0, 100);
  refuse(404, "there is no model {}; {}", quote(name), suggest(name, names()));
}

ModelService::Hidden ModelService::hidden() const {
  const std::lock_guard lock(mutex_);
  return hidden_;
}

void ModelService::hide(std::span<const std::string> classes) {
  for (const std::string& name : classes) {
    if (std::ranges::count(hidden().classes, name) > 0) continue;
    std::set<const ServedModel*> finders;
    for (const ServedModel& model : models_) {
      if (pipeline::finds_class(*model.slot.model, name)) finders.insert(&model);
    }
    const std::lock_guard lock(mutex_);
    hidden_.classes.push_back(name);
    hidden_.finders.merge(finders);
  }
}

Reply ModelService::ask(Call& call, std::vector<Request> requests, MakeReply make) const {
  const auto pending =
      std::make_shared<Pending>(requests.size(), std::move(make), call.memory, unsent_replies_);
  if (!pending->done) refuse(503, "the server is out of file descriptors; try again");
  std::vector<std::function<void()>> withdrawals;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    withdrawals.push_back(
        submit_(std::move(requests[i]), [pending, i](Result result, const std::exception_ptr& error) {
          pending->take(i, std::move(result), error);
        }));
  }

  // One who has only closed its sending side looks like one who has left, so an idle worker gets a moment.
  constexpr int grace_milliseconds = 20;
  std::array<pollfd, 3> waits{
      {{pending->done.get(), POLLIN, 0}, {closing_.get(), POLLIN, 0}, {call.socket, POLLRDHUP, 0}}};
  poll(waits.data(), 2, grace_milliseconds);
  bool has_left = false;
  while (waits[0].revents == 0) {
    if (waits[1].revents != 0) refuse_while_stopping();
    if (waits[2].revents != 0) {
      has_left = true;
      waits[2] = {-1, 0, 0};
      for (const auto& withdraw : withdrawals) {
        if (withdraw) withdraw();
      }
    }
    poll(waits.data(), waits.size(), -1);
  }
  const std::lock_guard lock(pending->mutex);
  if (pending->error && has_left) refuse(caller_has_left, "the caller closed the connection while it waited");
  if (pending->error) std::rethrow_exception(pending->error);
  call.queued_seconds = pending->queued_seconds;
  call.unsent_result = std::move(pending->unsent_result);
  return std::move(pending->reply);
}

}  // namespace inferry::server
