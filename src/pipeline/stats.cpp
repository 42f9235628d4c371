#include <algorithm>

#include "core/error.h"
#include "core/files.h"
#include "core/text.h"
#include "inferry/pipeline.h"

namespace inferry {

bool Stats::ok() const {
  return std::ranges::all_of(sources, [](const SourceStats& source) { return source.failed == 0; });
}

std::string Stats::to_json() const {
  std::int64_t processed = 0;
  std::vector<std::string> entries;
  for (const SourceStats& source : sources) {
    processed += source.processed;
    entries.push_back(
        fmt::format(R"({{"source": {}, "read": {}, "processed": {}, "dropped": {}, "failed": {}{}}})",
                    quote(source.source), source.read, source.processed, source.dropped, source.failed,
                    source.error.empty() ? "" : R"(, "error": )" + quote(source.error)));
  }
  return fmt::format(
      R"({{"seconds": {:.3f}, "fps": {:.2f}, "workers": {}, "threads": {}, "cut_short": {}, "sources": [{}]}})",
      seconds, seconds > 0 ? static_cast<double>(processed) / seconds : 0, workers, threads, cut_short,
      join(entries));
}

}  // namespace inferry
