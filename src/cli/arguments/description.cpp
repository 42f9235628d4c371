// The docs' tables of flags and keys are made from this, by scripts/docs/reference.py.
#include <array>

#include "cli/commands.h"
#include "cli/terminal/json.h"

namespace inferry::cli {

void print_description(std::span<const Command> commands) {
  constexpr std::array scopes{"recipe", "model", "cascade", "source", "run", "gallery"};
  Json all;
  for (const detail::Option& option : detail::all_options()) {
    all["options"].push_back({{"key", option.key},
                              {"value", option.value},
                              {"help", option.help},
                              {"heading", option.group.heading},
                              {"scope", scopes.at(static_cast<std::size_t>(option.scope))}});
  }
  for (const Command& command : commands) {
    Json one{{"name", command.name}, {"job", command.job}, {"examples", command.examples}};
    for (const Parameter& parameter : command.parameters) {
      one["parameters"].push_back({{"names", parameter.names},
                                   {"value", parameter.value},
                                   {"help", parameter.help},
                                   {"key", parameter.option ? parameter.option->key : ""}});
    }
    all["commands"].push_back(std::move(one));
  }
  print_json(all);
}

}  // namespace inferry::cli
