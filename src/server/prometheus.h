// Prometheus's text format.
#pragma once

#include <fmt/format.h>

#include <array>
#include <cstdint>
#include <string>

namespace inferry::server {

struct Histogram {
  static constexpr std::array bounds{0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0};

  void add(double seconds);

  std::array<std::int64_t, bounds.size() + 1> counts{};
  double sum = 0;
};

/// name="value", in valid UTF-8 and with the format's three escapes.
std::string metric_label(std::string_view name, std::string_view value);

class Metrics {
 public:
  void start(std::string_view name, std::string_view type, std::string_view help);

  template <class Number>
  void add(const std::string& labels, Number value, std::string_view suffix = "") {
    text_ += fmt::format("inferry_{}{}{{{}}} {}\n", name_, suffix, labels, value);
  }
  void add(const std::string& labels, const Histogram& histogram);

  std::string take() { return std::move(text_); }

 private:
  std::string_view name_;
  std::string text_;
};

}  // namespace inferry::server
