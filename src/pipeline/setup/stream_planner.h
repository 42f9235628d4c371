#pragma once

#include <span>

#include "pipeline/stages/model_slot.h"
#include "pipeline/stages/source.h"

namespace inferry::pipeline {

struct SourceRequest {
  std::string source;  ///< Empty for the plugins' own.
  SourceOptions options;
  bool is_feed = false;
};

inline constexpr std::size_t most_files = 2'000'000;

/// Throws `UsageError` if a run may not have so many files. Each listing checks that as it goes.
void check_file_count(std::size_t count, std::string_view source);

/// From the sources that a user named to the streams that will read them.
class StreamPlanner {
 public:
  StreamPlanner(std::span<const SourceFactory> factories, const Models& all_models,
                std::span<const std::string> sinks, const PipelineOptions& run);

  /// Throws `UsageError` if there are too many.
  std::vector<StreamPlan> plan(const std::vector<SourceRequest>& requests);
  std::size_t sources_so_far() const { return sources_so_far_; }

  /// The next plan is for a run that is under way, beside the streams that are named to it.
  /// A file that is missing is then refused, since somebody is there to be told.
  void join_run();
  void run_beside(const StreamPlan& running);

  // The rest is for the factories. What they add starts as a copy of `common`, and its `name` beats theirs.
  StreamPlan& add_stream(const std::string& name, StreamPlan::Open open);
  StreamPlan& add_file(const fs::path& path, SourcePtr (*open)(const fs::path&, const SourceContext&));

  /// A source that cannot be listed becomes a stream that fails, so that the others still run.
  void add_failure(const std::string& name, const std::string& message);

  /// Adds a source to the stream that stills with its options share.
  void add_stills(const std::string& name, std::vector<std::string> files, StreamPlan::Open open);

  const Models& models;
  const bool needs_source;
  std::vector<fs::path> output_folders;
  StreamPlan common;                          ///< What the streams of the current request share.
  std::map<const void*, unsigned> instances;  ///< So far, by a plugin's table.
  std::size_t file_count = 0;                 ///< So far.

 private:
  void add(const SourceRequest& request);
  StreamPlan plan_for(const SourceOptions& options) const;
  void tell_apart();
  void expect_there(const fs::path& file) const;

  std::span<const SourceFactory> factories_;
  std::vector<InputKind> input_kinds_;  // By model.
  std::vector<StreamPlan> streams_;
  std::vector<std::size_t> still_streams_;
  std::map<std::size_t, std::string> shortened_;  // The addresses of streams whose names leave a part out.
  std::set<std::string> running_names_;
  std::size_t sources_so_far_ = 0;
  std::size_t at_once_ = 0;
  bool is_late_ = false;
  bool reads_stdin_ = false;
};

}  // namespace inferry::pipeline
