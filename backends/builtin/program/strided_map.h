#pragma once

#include "builtin/program/view.h"

namespace inferry::builtin {

/// A function over views of one shape, which is not empty, and any strides, as calls of the kernel for rows
/// and columns.
class StridedMap {
 public:
  StridedMap(Function function, const Parameters& parameters, const View& out, const View& a, const View& b);

  Index items() const { return items_; }
  void run(const Kernels& kernels, Index item, const std::array<void*, 3>& data) const;

 private:
  struct Axis {
    Index length = 1;
    std::array<Index, 3> strides{};  // Of `out`, `a` and `b`.
    Index chunk = 1;                 // How much of it an item takes.
  };

  Function function_;
  Parameters parameters_;
  std::array<Index, 3> sizes_{};
  std::vector<Axis> axes_;  // The columns, the rows, and then the rest.
  Index items_ = 1;
};

}  // namespace inferry::builtin
