#pragma once

#include <set>

#include "inferry/recipe.h"

namespace inferry::predict {

/// The inputs that the recipe gives something else than pixels, for `VariantKey::data_inputs`. "*" is all.
inline std::set<std::string> data_inputs_of(const Recipe& recipe) {
  if (recipe.window) return {"*"};
  std::set<std::string> names;
  for (const auto& [name, values] : recipe.constants) names.insert(name);
  for (const auto& [output, input] : recipe.feedback) names.insert(input);
  return names;
}

}  // namespace inferry::predict
