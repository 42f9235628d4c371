#include "runtime/hub/hub_request.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <thread>

#include "core/log.h"
#include "core/text.h"

namespace inferry::runtime {
namespace {

/// In seconds. The hub states its limit as `RateLimit: "resolvers";r=0;t=55`: requests and seconds left.
std::optional<std::uint64_t> pause_named_in(const HttpResponse& answer) {
  if (const auto limit = answer.headers.find("ratelimit"); limit != answer.headers.end()) {
    const std::vector<std::string> words = split(limit->second, ";= ");
    const std::array<std::string_view, 3> spent{"r", "0", "t"};
    const auto found = std::search(words.begin(), words.end(), spent.begin(), spent.end());
    // The seconds are rounded down.
    if (const auto left = words.end() - found > 3 ? parse_number<std::uint32_t>(found[3]) : std::nullopt)
      return std::uint64_t{*left} + 1;
  }
  const auto after = answer.headers.find("retry-after");
  return after == answer.headers.end() ? std::nullopt : parse_number<std::uint64_t>(after->second);
}

}  // namespace

HttpResponse ask_hub(const HttpRequest& request) {
  constexpr std::array passing{408L, 429L, 500L, 502L, 503L, 504L};
  constexpr std::uint64_t longest_pause = 360;  // The hub counts requests in windows of five minutes.
  HttpResponse answer = http_request(request);
  for (const std::uint64_t usual : {1, 2, 4, 8, 8}) {
    const std::uint64_t seconds = pause_named_in(answer).value_or(usual);
    if (std::ranges::count(passing, answer.status) == 0 || seconds > longest_pause) break;
    log::warning("the hub answered HTTP {}, and is asked again in {} s", answer.status, seconds);
    std::this_thread::sleep_for(std::chrono::seconds(seconds));
    answer = http_request(request);
  }
  return answer;
}

}  // namespace inferry::runtime
