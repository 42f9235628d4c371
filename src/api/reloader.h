#pragma once

#include <condition_variable>
#include <thread>

#include "api/file_watcher.h"
#include "inferry/run_file.h"
#include "pipeline/run.h"

namespace inferry {

/// Makes a run follow its run file, on a thread of its own.
class Reloader {
 public:
  /// Reads the file as it is now, to compare later readings with. `given` is what the run is made of.
  explicit Reloader(const RunFile& given);
  Reloader(const Reloader&) = delete;
  Reloader& operator=(const Reloader&) = delete;
  ~Reloader();

  /// Each of the run's, in their order.
  void add_model(const Model& model) { models_.push_back(model); }
  void start(std::shared_ptr<pipeline::Run> run);

 private:
  RunFile read() const;
  void watch();
  void reload();
  void change_models(const RunFile& now, pipeline::Changes& changes,
                     std::vector<std::string>& reporting) const;
  std::vector<std::optional<std::size_t>> change_sources(const RunFile& now,
                                                         pipeline::Changes& changes) const;

  const fs::path file_;
  const std::vector<std::function<void(RunFile&)>> edits_;
  FileWatcher watcher_;
  const RunFile first_;
  std::vector<Model> models_;

  // What the application has changed directly cannot be changed again in a new reading, so it is left alone.
  std::vector<bool> follows_model_;
  bool follows_sources_ = true;

  // As they are in effect.
  std::vector<RunFile::SourceEntry> sources_;
  std::vector<std::size_t> numbers_;    // The run's, for each of those.
  std::vector<std::string> reporting_;  // By model, its `reporting_keys` as JSON.

  std::shared_ptr<pipeline::Run> run_;
  std::mutex mutex_;
  std::condition_variable woken_;
  bool is_ending_ = false;
  std::thread thread_;
};

}  // namespace inferry
