#pragma once

#include "api/reloader.h"
#include "api/stages.h"
#include "pipeline/run.h"

namespace inferry {

/// A nested class would else be exported with its owner.
struct __attribute__((visibility("hidden"))) Pipeline::Impl {
  pipeline::RunRequest request{.factories = pipeline::builtin_factories()};
  std::shared_ptr<std::atomic<bool>> stop = request.stop;
  std::vector<std::shared_ptr<Feed::Impl>> feeds;  // Until the start.
  std::shared_ptr<pipeline::Run> run;
  std::atomic<const pipeline::Run*> started = nullptr;  // For signal handlers.
  std::unique_ptr<Reloader> reloader;
  std::vector<std::string> blur;  // The run's, which outlasts `request`.
  bool used = false;

  pipeline::RunRequest& unstarted();
  pipeline::Run& running() const;

  /// What the run hides must not show in a source that the application adds.
  SourceOptions with_blur(SourceOptions options) const {
    if (options.blur.empty()) options.blur = blur;
    return options;
  }

  /// To a run that is under way. Returns its streams.
  std::vector<pipeline::StreamPtr> join(pipeline::SourceRequest source) const;
};

}  // namespace inferry
