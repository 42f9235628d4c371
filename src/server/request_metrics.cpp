#include "server/request_metrics.h"

namespace inferry::server {
namespace {

std::string_view api_of(const Call& call) {
  if (call.path.starts_with("/v1/predict")) return "predict";
  if (call.path.starts_with("/v2/")) return "kserve";
  return call.is_deepstacks() ? "deepstack" : "other";
}

}  // namespace

RequestMetrics::RequestMetrics(const std::vector<std::string>& models) {
  for (const std::string& model : models) {
    times_[model] = {};
    // A counter that starts at 1 hides its first step.
    for (const std::string_view api : {"predict", "kserve", "deepstack"}) counts_[{api, model, 200}] = 0;
  }
}

void RequestMetrics::count(const Call& call, unsigned status, double seconds) {
  if (call.only_reads()) return;
  const std::lock_guard lock(mutex_);
  ++counts_[{api_of(call), call.model, status}];
  if (status != 200 || !call.queued_seconds) return;
  times_[call.model].whole.add(seconds);
  times_[call.model].queued.add(*call.queued_seconds);
}

void RequestMetrics::add_to(Metrics& metrics) const {
  const std::lock_guard lock(mutex_);
  metrics.start("requests_total", "counter", "Requests, by their reply; 499 if the caller had left.");
  for (const auto& [key, count] : counts_) {
    const auto& [api, model, status] = key;
    metrics.add(
        fmt::format("{},{},status=\"{}\"", metric_label("api", api), metric_label("model", model), status),
        count);
  }
  metrics.start("request_seconds", "histogram", "From a request's last byte to its result's reply.");
  for (const auto& [model, times] : times_) metrics.add(metric_label("model", model), times.whole);
  metrics.start("request_queue_seconds", "histogram", "How long it waited for a worker.");
  for (const auto& [model, times] : times_) metrics.add(metric_label("model", model), times.queued);
}

}  // namespace inferry::server
