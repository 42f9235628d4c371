#include "config/option_rows.h"

namespace inferry::values {

std::vector<OptionRow> counting_options() {
  using enum Option::Type;
  constexpr Option::Group group{Option::Level::run, "Lines and zones"};
  // clang-format off
  return {
    row<&SourceOptions::count_classes, names>({group, "count_classes", "LIST", "Count only these", list}),
  };
  // clang-format on
}

}  // namespace inferry::values
