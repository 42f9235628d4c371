#pragma once

#include <set>

#include "pipeline/stages/analytic.h"

namespace inferry::pipeline {

/// Throws `UsageError`, about `what`, unless one of the detectors has a class of that name or number.
void check_class(const std::string& name, const std::vector<Detector>& detectors, std::string_view what);

/// The classes that a line or zone counts, by the numbers that each detector has for them.
class ClassChoice {
 public:
  /// Without `names`, all. Throws `UsageError`, about `what`, for one that no detector reports.
  ClassChoice(const std::vector<std::string>& names, const std::vector<Detector>& detectors,
              std::string_view what);

  bool has(std::size_t detector, int class_id) const {
    return chosen_.empty() || chosen_.contains({detector, class_id});
  }

 private:
  std::set<std::pair<std::size_t, int>> chosen_;
};

}  // namespace inferry::pipeline
