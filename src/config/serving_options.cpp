#include "config/option_rows.h"

namespace inferry::values {

std::vector<OptionRow> serving_options() {
  using enum Option::Type;
  constexpr Option::Group group{Option::Level::run, "Serving"};
  // clang-format off
  return {
    row<&PipelineOptions::serve, word>({group, "serve", "[ADDRESS:]PORT",
        "A live view, /metrics and /healthz; on loopback by default"}),
    row<&PipelineOptions::token, secret>({group, "token", "SECRET",
        "What its visitors must show; default $INFERRY_TOKEN"}),
  };
  // clang-format on
}

}  // namespace inferry::values
