#include "config/option_rows.h"

namespace inferry::values {

std::vector<OptionRow> filter_options() {
  using enum Option::Type;
  constexpr Option::Group group{Option::Level::run, "What the model sees"};
  // clang-format off
  return {
    row<&SourceOptions::crop_to_roi, flag>({group, "crop_to_roi", "", "Show the model only the regions"}),
  };
  // clang-format on
}

}  // namespace inferry::values
