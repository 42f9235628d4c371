#pragma once

#include "core/digest.h"
#include "core/text.h"
#include "io/files.h"

namespace inferry {

/// For what must outlast a run and, unlike the cache, cannot be made again. Empty if the user has no such
/// place.
inline fs::path state_folder() {
  if (const auto folders = environment("STATE_DIRECTORY")) return folders->substr(0, folders->find(':'));
  if (const auto folder = environment("XDG_STATE_HOME")) return fs::path(*folder) / "inferry";
  if (const auto home = environment("HOME")) return fs::path(*home) / ".local/state/inferry";
  return {};
}

/// Where totals are kept by default. Each run file has a folder, since two may both name a source "gate".
inline fs::path totals_folder(const fs::path& run_file = {}) {
  const fs::path state = state_folder();
  if (state.empty()) return {};
  if (run_file.empty()) return state / "totals";
  std::error_code ignored;
  return state / "totals" / digest_of(fs::absolute(run_file, ignored).lexically_normal().string());
}

}  // namespace inferry
