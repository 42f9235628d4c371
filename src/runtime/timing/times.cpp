#include "runtime/timing/times.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <tuple>

#include "core/digest.h"
#include "core/error.h"
#include "core/text.h"
#include "runtime/processor.h"
#include "runtime/registry.h"

namespace inferry::runtime {
namespace {

/// Less than this could be noise, and is not worth results that differ in their last digits.
constexpr double clear_gain = 1.1;

bool was_timed(const RuntimeTime& time) { return time.problem.empty() && time.seconds > 0; }

void mark_winner(Times& times, Precision precision) {
  RuntimeTime* guess = nullptr;
  RuntimeTime* fastest = nullptr;
  for (RuntimeTime& time : times) {
    if (time.precision != precision || !was_timed(time)) continue;
    if (guess == nullptr) guess = &time;
    if (fastest == nullptr || time.seconds < fastest->seconds) fastest = &time;
  }
  if (guess != nullptr) (guess->seconds > clear_gain * fastest->seconds ? fastest : guess)->wins = true;
}

}  // namespace

std::string key_of_times(const std::string& model_digest, const std::vector<std::string>& runtimes) {
  std::string facts =
      fmt::format("times {} {} {} {}", INFERRY_VERSION, model_digest, processor_make(), instruction_sets());
  for (const std::string& runtime : runtimes) facts += fmt::format(" {} {}", runtime, stamp_of(runtime));
  return digest_of(facts);
}

std::string write_times(const Times& times) {
  nlohmann::json list = nlohmann::json::array();
  for (const RuntimeTime& time : times) {
    list.push_back({{"runtime", time.runtime},
                    {"precision", time.precision},
                    {"seconds", time.seconds},
                    {"problem", time.problem}});
  }
  return list.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

Times read_times(const std::string& text) {
  Times times;
  try {
    for (const nlohmann::json& time : text.empty() ? nlohmann::json() : nlohmann::json::parse(text))
      times.push_back({time.at("runtime"), time.at("precision"), time.at("seconds"), time.at("problem")});
  } catch (const nlohmann::json::exception&) {
    return {};
  }
  for (const Precision precision : {Precision::float32, Precision::float16, Precision::bfloat16})
    mark_winner(times, precision);
  return times;
}

const RuntimeTime* winner_in(const Times& times, Precision precision) {
  const auto found = std::ranges::find_if(
      times, [&](const RuntimeTime& time) { return time.wins && time.precision == precision; });
  return found == times.end() ? nullptr : &*found;
}

Times faster_than_float32(const Times& times) {
  const RuntimeTime* exact = winner_in(times, Precision::float32);
  Times faster;
  std::ranges::copy_if(times, std::back_inserter(faster), [&](const RuntimeTime& time) {
    return exact != nullptr && time.precision != Precision::float32 && was_timed(time) &&
           exact->seconds > clear_gain * time.seconds;
  });
  std::ranges::sort(faster, {}, [](const RuntimeTime& time) { return std::tuple(!time.wins, time.seconds); });
  return faster;
}

std::string describe_times(const Times& times) {
  std::vector<std::string> parts;
  for (const RuntimeTime& time : times) {
    parts.push_back(fmt::format("{} in {} {}{}", time.runtime, to_string(time.precision),
                                was_timed(time) ? fmt::format("{:.3g} ms", 1e3 * time.seconds)
                                                : fmt::format("is out ({})", time.problem),
                                time.wins ? " (wins)" : ""));
  }
  return join(parts, "; ");
}

}  // namespace inferry::runtime

namespace inferry {

std::string_view to_string(Precision precision) {
  return std::array{"float32", "float16", "bfloat16", "auto"}.at(static_cast<std::size_t>(precision));
}

}  // namespace inferry
