// The one table of options. Flags, completion, recipe files, run files and Python's keywords come from it.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <variant>

#include "config/documents/setting.h"
#include "inferry/options.h"

namespace inferry {

using Scope = detail::Option::Scope;

/// In the order of `Scope`.
using OptionTarget =
    std::variant<Recipe*, ModelOptions*, CascadeOptions*, SourceOptions*, PipelineOptions*, GalleryOptions*>;

struct OptionRow : detail::Option {
  void (*apply)(const OptionRow& row, const Setting& setting, OptionTarget target) = nullptr;

  // Only a member of `Recipe` has these, and only those may stand in a recipe file.
  bool (*is_set)(const Recipe& recipe) = nullptr;
  void (*copy)(const Recipe& from, Recipe& to) = nullptr;
  nlohmann::ordered_json (*value_in)(const OptionRow& row, const Recipe& recipe) = nullptr;
};

std::span<const OptionRow> option_table();
const OptionRow* find_row(std::string_view key);

/// Returns false if the setting is no option of that target's.
bool apply_option(const Setting& setting, OptionTarget target);

}  // namespace inferry
