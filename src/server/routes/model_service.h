#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>

#include "pipeline/stages/sink.h"
#include "server/call.h"
#include "server/descriptor.h"

namespace inferry::server {

class ServedModel {
 public:
  explicit ServedModel(const pipeline::ModelSlot& its_slot);

  /// The one that the run gives it, or else its file's stem.
  const std::string& name() const { return name_; }

  // Once the service is open.
  const Recipe& recipe() const { return *slot.recipe; }

  /// A plugin's task may give detections too.
  bool is_detector() const {
    return recipe().task == TaskKind::custom || finds_objects(recipe().task.value_or(TaskKind::raw));
  }

  /// Without its layers. It is made when it is first asked for, since that may copy or compile the network.
  const ModelInfo& info() const;

  const pipeline::ModelSlot& slot;

 private:
  std::string name_;
  mutable std::mutex mutex_;
  mutable std::optional<ModelInfo> info_;
};

/// The run's models, as the routes use them from their connections' threads.
class ModelService {
 public:
  /// Gets the requests' results in their order; only the first has the picture.
  using MakeReply = std::function<Reply(std::vector<Result>&)>;

  /// The classes that no picture may show, and the models that find them.
  struct Hidden {
    std::vector<std::string> classes{};
    std::set<const ServedModel*> finders{};
  };

  explicit ModelService(const pipeline::SinkContext& context);

  // In the order of their calls. Before the first, the models are being compiled.
  void connect(const pipeline::SinkContext& context);
  void open();

  /// Waits until results have reached their callers, but no longer than a request may wait for a worker.
  void close();

  bool is_ready() const;

  /// Throws a `Refusal` if that takes longer than a request may wait.
  void wait_until_open() const;

  const std::deque<ServedModel>& models() const { return models_; }
  std::vector<std::string> names() const;
  const ServedModel& find(std::string_view name) const;
  const PipelineOptions& options() const { return options_; }

  Hidden hidden() const;
  void hide(std::span<const std::string> classes);

  /// Submits the requests, which take over the call's memory, and waits. If the caller leaves, they are
  /// withdrawn. `make` runs on the last one's worker, so no more pictures are held than there are workers.
  Reply ask(Call& call, std::vector<Request> requests, MakeReply make) const;

 private:
  enum class State { loading, open, closed };

  const PipelineOptions options_;
  const std::atomic<bool>& stop_;
  std::deque<ServedModel> models_;
  pipeline::Submit submit_;
  const std::shared_ptr<std::atomic<int>> unsent_replies_;
  const Descriptor closing_;  // It becomes readable.

  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  State state_ = State::loading;
  Hidden hidden_;
};

}  // namespace inferry::server
