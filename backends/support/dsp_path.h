// Qualcomm's DSP loads its half of a runtime from the folders in ADSP_LIBRARY_PATH. SNPE and QNN may share a
// process, and QNN's provider adds its folder only where the variable is unset. So each backend adds its own.
#pragma once

#include <algorithm>
#include <cstdlib>

#include "core/text.h"
#include "runtime/backend.h"

namespace inferry::backends {

enum class Among { first, last };

/// Call it before the first question about the DSP, which starts it.
inline void add_dsp_folders(runtime::Log log, std::string_view origin, const std::vector<std::string>& own,
                            Among place) {
  constexpr const char* variable = "ADSP_LIBRARY_PATH";
  const std::string given = environment(variable).value_or("");
  if (given.find(':') != std::string::npos)
    log(LogLevel::warning, origin,
        "ADSP_LIBRARY_PATH has a colon, but its folders are separated by semicolons");
  std::vector<std::string> all = split(given, ";");
  all.insert(place == Among::first ? all.begin() : all.end(), own.begin(), own.end());
  std::vector<std::string> folders;
  for (const std::string& folder : all) {
    if (std::ranges::count(folders, folder) == 0) folders.push_back(folder);
  }
  const std::string path = join(folders, ";");
  if (path != given) setenv(variable, path.c_str(), 1);
  log(LogLevel::debug, origin, "ADSP_LIBRARY_PATH is " + path);
}

}  // namespace inferry::backends
