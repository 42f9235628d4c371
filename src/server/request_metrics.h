#pragma once

#include <map>
#include <mutex>
#include <tuple>

#include "server/call.h"
#include "server/prometheus.h"

namespace inferry::server {

/// Counts all that is not GET or HEAD. No label holds a caller's text, so their number is bounded.
class RequestMetrics {
 public:
  explicit RequestMetrics(const std::vector<std::string>& models);

  void count(const Call& call, unsigned status, double seconds);
  void add_to(Metrics& metrics) const;

 private:
  struct Times {
    Histogram whole{};
    Histogram queued{};
  };

  mutable std::mutex mutex_;
  std::map<std::tuple<std::string_view, std::string, unsigned>, std::int64_t> counts_;
  std::map<std::string, Times> times_;
};

}  // namespace inferry::server
