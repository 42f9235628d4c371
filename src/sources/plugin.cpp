#include <thread>

#include "core/data/frame.h"
#include "core/error.h"
#include "pipeline/setup/stream_planner.h"
#include "sources/plugin/releaser.h"

namespace inferry::pipeline {
namespace {

/// Shared by the source and by each input that it gave, so that it closes after the last is released.
struct Instance {
  Instance(std::unique_ptr<PluginHost> lent, const inferry_source& callbacks, const std::string& argument)
      : host(std::move(lent)), table(callbacks) {
    if (table.open != nullptr) host->check(table.open(host.get(), argument.c_str(), &state), "open");
  }
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;
  ~Instance() {
    if (table.close != nullptr) table.close(host.get(), state);
  }

  std::unique_ptr<PluginHost> host;
  const inferry_source& table;
  void* state = nullptr;
};

class PluginSource : public Source {
 public:
  PluginSource(std::shared_ptr<Instance> instance, const SourceContext& context)
      : instance_(std::move(instance)), stop_(*context.stop) {
    if (context.in_live_run) releaser_.emplace();
  }

  ItemPtr read() override {
    PluginHost& host = *instance_->host;
    while (host.stopping(&host) == 0) {
      if (releaser_) releaser_->wait_for_room(stop_);
      inferry_input given{};
      given.struct_size = sizeof(given);
      given.time = seconds_since(start_);
      const int status = instance_->table.read(&host, instance_->state, &given);
      if (status == INFERRY_END) break;
      if (status == INFERRY_AGAIN) {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
        continue;
      }
      auto item = std::make_unique<Item>();
      if (status == INFERRY_OK) item->input.attachment = attachment_of(given);
      host.check(status, "read");
      item->frame = count_++;
      about("plugin " + host.owner().name(), [&] { convert(given, item->input); });
      return item;
    }
    return nullptr;
  }

 private:
  std::shared_ptr<void> attachment_of(const inferry_input& given) const {
    PluginRelease release{instance_->host->plugin, given.release, instance_};
    if (!releaser_ || given.release == nullptr) return {given.data, std::move(release)};
    const auto call = [release, data = given.data]() mutable { release(data); };
    return {given.data, PluginRelease{release.plugin, nullptr, releaser_->later(call)}};
  }

  static void convert(const inferry_input& given, Input& input) {
    input.time = given.time;
    input.after_gap = given.after_gap != 0;
    if (given.text != nullptr) input.text = given.text;
    input.picture = from_c(given.picture);
    if (!input.picture.empty()) {
      input.picture.time = given.time;
      input.picture.owner = input.attachment;
      if (given.zero_copy == 0) input.picture = copy_frame(input.picture);
    }
    for (std::size_t i = 0; given.tensors != nullptr && i < given.tensor_count; ++i) {
      Tensor tensor = from_c(given.tensors[i]);
      tensor.owner = input.attachment;
      input.tensors.push_back(given.zero_copy != 0 ? tensor : tensor.clone());
    }
  }

  std::shared_ptr<Instance> instance_;
  const std::atomic<bool>& stop_;
  std::optional<Releaser> releaser_;  // After the instance, so that this thread is the one to close that.
  Clock::time_point start_ = Clock::now();
  std::int64_t count_ = 0;
};

void add_instance(const Provided<inferry_source>& source, const std::string& name,
                  const std::string& argument, StreamPlanner& planner) {
  const auto open = [source, argument, index = planner.instances[source.table]++](
                        const StreamPlan&, const SourceContext& context) {
    return std::make_unique<PluginSource>(
        std::make_shared<Instance>(source.host(index, context.stop), *source.table, argument), context);
  };
  StreamPlan& stream = planner.add_stream(name, open);
  const auto own_flow = static_cast<Flow>(source.table->flow);
  if (!stream.options.live || own_flow == Flow::lossless) stream.flow = own_flow;
  if (stream.flow == Flow::lossless) stream.options.fps = 0;
  stream.queue = source.plugin->needs().queue;
}

/// An empty location stands for all that the plugins have.
bool plan_plugin(const Location& location, StreamPlanner& planner) {
  if (!location.text.empty()) {
    const auto named = provided_by(planner.models, &Plugin::sources, location.prefix);
    if (!named.empty()) add_instance(named[0], location.shown(), location.argument, planner);
    return !named.empty();
  }
  const auto all = provided_by(planner.models, &Plugin::sources);
  if (all.empty() && planner.needs_source)
    fail_usage("there is no source; name a picture, folder or video, or load a plugin that has one");
  for (const auto& source : all) {
    const unsigned count = std::max(source.plugin->needs().inputs, 1U);
    const char* name = source.table->name;
    for (unsigned i = 0; i < count; ++i)
      add_instance(source, count == 1 ? name : fmt::format("{}#{}", name, i), "", planner);
  }
  return true;
}

}  // namespace

SourceFactory plugin_source() { return {Rank::plugin, plan_plugin}; }

}  // namespace inferry::pipeline
