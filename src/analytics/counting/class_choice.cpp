#include "analytics/counting/class_choice.h"

#include <algorithm>

#include "config/labels.h"
#include "core/error.h"
#include "core/text.h"

namespace inferry::pipeline {
namespace {

std::vector<int> class_numbers_in(const Detector& detector, const std::string& name) {
  return classes_called(name, detector.recipe->labels, detector.recipe->labels.size());
}

bool is_class_reported(const Detector& detector, int number) {
  const auto names_it = [&](const std::string& name) {
    return std::ranges::count(class_numbers_in(detector, name), number) > 0;
  };
  return detector.recipe->classes.empty() || std::ranges::any_of(detector.recipe->classes, names_it);
}

}  // namespace

void check_class(const std::string& name, const std::vector<Detector>& detectors, std::string_view what) {
  std::vector<std::string> labels;
  for (const Detector& detector : detectors) {
    if (!class_numbers_in(detector, name).empty()) return;
    labels.insert(labels.end(), detector.recipe->labels.begin(), detector.recipe->labels.end());
  }
  fail_usage("{}: there is no class {}; {}", what, quote(name),
             labels.empty() ? "give its number, or the names with --labels" : suggest(name, labels));
}

ClassChoice::ClassChoice(const std::vector<std::string>& names, const std::vector<Detector>& detectors,
                         std::string_view what) {
  if (detectors.empty()) return;  // That is the greater fault, which the chain tells.
  for (const std::string& name : names) {
    check_class(name, detectors, what);
    bool is_reported = false;
    for (std::size_t i = 0; i < detectors.size(); ++i) {
      for (const int number : class_numbers_in(detectors[i], name)) {
        chosen_.emplace(i, number);
        is_reported |= is_class_reported(detectors[i], number);
      }
    }
    if (!is_reported)
      fail_usage("{}: the model's `classes` leave out {}, so none would be counted; add it there", what,
                 quote(name));
  }
}

}  // namespace inferry::pipeline
