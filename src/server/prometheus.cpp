#include "server/prometheus.h"

#include <algorithm>

#include "core/text.h"

namespace inferry::server {

void Histogram::add(double seconds) {
  ++counts.at(std::ranges::lower_bound(bounds, seconds) - bounds.begin());
  sum += seconds;
}

std::string metric_label(std::string_view name, std::string_view value) {
  std::string text = std::string(name) + "=\"";
  while (!value.empty()) {
    const char32_t c = pop_code_point(value);
    if (c == '\\' || c == '"' || c == '\n') text += '\\';
    append_utf8(text, c == '\n' ? 'n' : c);
  }
  return text + '"';
}

void Metrics::start(std::string_view name, std::string_view type, std::string_view help) {
  name_ = name;
  text_ += fmt::format("# HELP inferry_{0} {2}\n# TYPE inferry_{0} {1}\n", name, type, help);
}

void Metrics::add(const std::string& labels, const Histogram& histogram) {
  std::int64_t total = 0;
  for (std::size_t i = 0; i < histogram.counts.size(); ++i) {
    const std::string bound = i < Histogram::bounds.size() ? fmt::format("{}", Histogram::bounds[i]) : "+Inf";
    add(labels + "," + metric_label("le", bound), total += histogram.counts[i], "_bucket");
  }
  add(labels, histogram.sum, "_sum");
  add(labels, total, "_count");
}

}  // namespace inferry::server
