#include "cli/terminal/runtime_times.h"

#include <fmt/format.h>

namespace inferry::cli {

Json times_as_json(const std::vector<RuntimeTime>& times) {
  Json list = Json::array();
  for (const RuntimeTime& time : times) {
    Json entry{{"runtime", time.runtime}, {"precision", to_string(time.precision)}, {"wins", time.wins}};
    if (time.problem.empty()) {
      entry["ms"] = 1e3 * time.seconds;
    } else {
      entry["problem"] = time.problem;
    }
    list.push_back(std::move(entry));
  }
  return list;
}

std::string times_as_text(const std::vector<RuntimeTime>& times) {
  std::string text = times.empty() ? "" : "As auto has timed it on this machine, on one thread\n";
  for (const RuntimeTime& time : times) {
    const std::string_view precision = to_string(time.precision);
    text += fmt::format(
        "  {:<18} {:<9} {}{}\n", printable(time.runtime), precision,
        time.problem.empty() ? fmt::format("{:9.3f} ms", 1e3 * time.seconds) : printable(time.problem),
        time.wins ? fmt::format("  <- the choice in {}", precision) : "");
  }
  return text;
}

}  // namespace inferry::cli
