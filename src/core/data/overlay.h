#pragma once

#include "inferry/result.h"

namespace inferry::detail {

/// What analytics have drawn with a result. Points are {x, y}, in fractions of the picture.
struct Overlay {
  using Points = std::vector<std::array<double, 2>>;

  struct Trail {
    int class_id = 0;
    Points points{};  ///< The oldest first.
  };

  /// A line, if it has two points, or else a zone.
  struct Mark {
    Points points{};
    std::string caption{};
    bool is_lit = false;  ///< It has just been crossed, or is occupied.
  };

  std::vector<Trail> trails{};
  std::vector<Mark> marks{};

  /// Gives the result an overlay of its own to add to, since its copies share the one that it has.
  static Overlay& renew(Result& result) {
    const auto own = std::make_shared<Overlay>(result.overlay ? *result.overlay : Overlay{});
    result.overlay = own;
    return *own;
  }
};

}  // namespace inferry::detail
