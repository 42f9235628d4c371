// What two readings of a run file differ in.
#pragma once

#include "inferry/run_file.h"

namespace inferry {

bool is_same_source(const RunFile::SourceEntry& one, const RunFile::SourceEntry& other);

/// For each of `now`, its place in `before`, if it can stay connected: it is the same, or differs only in
/// what `pipeline::tuned` takes.
std::vector<std::optional<std::size_t>> match_sources(const std::vector<RunFile::SourceEntry>& before,
                                                      const std::vector<RunFile::SourceEntry>& now);

/// The keys of a recipe that say what to report, and nothing of how the model is run.
Recipe reporting_keys(const Recipe& recipe);

/// Whether the model of `now` is that of `first`, with other `reporting_keys` set over its own.
bool only_reports_otherwise(const RunFile::ModelEntry& first, const RunFile::ModelEntry& now);

/// In the file's words, what differs and takes a restart. Sources never do.
std::vector<std::string> changes_for_restart(const RunFile& first, const RunFile& now);

}  // namespace inferry
