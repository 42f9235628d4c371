// Lines and zones; docs/reference/tracking.md has the rules. Points are {x, y}, as fractions of a picture.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace inferry {

/// The point of a box that crosses a line or lies in a zone.
enum class CountBy { foot, center, top };

/// For a line that is drawn from left to right, downwards is in.
struct Line {
  std::string name{};
  std::array<double, 2> from{};
  std::array<double, 2> to{};

  // By default, those of its source.
  std::vector<std::string> classes{};
  std::optional<CountBy> count_by{};

  bool operator==(const Line&) const = default;
};

struct Zone {
  std::string name{};
  std::vector<std::array<double, 2>> corners{};  ///< Two of a rectangle, or those of a polygon.

  // By default, those of its source.
  std::vector<std::string> classes{};
  std::optional<CountBy> count_by{};
  std::optional<double> max_dwell{};
  std::optional<int> max_occupancy{};

  bool operator==(const Zone&) const = default;
};

struct LineCounts {
  std::int64_t in = 0;
  std::int64_t out = 0;

  bool operator==(const LineCounts&) const = default;
};

struct ZoneCounts {
  std::int64_t entered = 0;
  std::int64_t now = 0;

  bool operator==(const ZoneCounts&) const = default;
};

}  // namespace inferry
