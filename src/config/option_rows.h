// How a row of the table of options is written. For the table only.
#pragma once

#include <algorithm>

#include "config/option_table.h"
#include "config/option_values.h"

namespace inferry::values {

using detail::Option;

template <class Owner, class Value>
Owner* owner_of(Value Owner::*member);
template <class Owner>
Owner* owner_of(void (*apply)(const Setting&, Owner&));

/// A pointer to the struct that has this member, or that this function changes.
template <auto Part>
using OwnerOf = decltype(owner_of(Part));

inline std::string listed(std::span<const std::string_view> words) {
  std::string text = fmt::format("{} or {}", fmt::join(words.first(words.size() - 1), ", "), words.back());
  std::ranges::replace(text, '_', '-');
  return text;
}

/// `Read` gives the member's value, which is added to a map; without it, the value is one of the choices.
/// In place of a member, an option that takes more than an assignment has a function.
template <auto Part, auto Read>
void apply_to(const OptionRow& row, const Setting& setting, OptionTarget target) {
  auto& owner = *std::get<OwnerOf<Part>>(target);
  if constexpr (!std::is_member_pointer_v<decltype(Part)>) {
    Part(setting, owner);
  } else if constexpr (std::is_null_pointer_v<decltype(Read)>) {
    using Enum = typename decltype(std::optional(owner.*Part))::value_type;  // Optional or not.
    static_assert(std::is_enum_v<Enum>, "name a function of option_values.h that reads this member");
    owner.*Part = static_cast<Enum>(setting.as_choice(row.choices));
  } else if constexpr (requires { (owner.*Part).key_comp(); }) {
    for (auto& [name, entry] : Read(setting)) (owner.*Part)[name] = std::move(entry);
  } else {
    owner.*Part = Read(setting);
  }
}

/// `choices` are in the order of the member's enumeration, and stand for a "{}" in the help.
template <auto Part, auto Read = nullptr>
OptionRow row(Option option, std::vector<std::string_view> choices = {}) {
  if (const std::size_t at = option.help.find("{}"); at != std::string::npos)
    option.help.replace(at, 2, listed(choices));
  option.choices = std::move(choices);
  option.scope = static_cast<Scope>(OptionTarget(OwnerOf<Part>{}).index());
  OptionRow made{std::move(option), apply_to<Part, Read>};
  if constexpr (std::is_member_pointer_v<decltype(Part)> && std::is_same_v<OwnerOf<Part>, Recipe*>) {
    made.is_set = [](const Recipe& recipe) { return recipe.*Part != Recipe{}.*Part; };
    made.copy = [](const Recipe& from, Recipe& to) { to.*Part = from.*Part; };
    made.value_in = [](const OptionRow& self, const Recipe& recipe) {
      return values::json_of(recipe.*Part, self.choices);
    };
  }
  return made;
}

// Parts of the table.
std::vector<OptionRow> counting_options();
std::vector<OptionRow> filter_options();
std::vector<OptionRow> serving_options();

}  // namespace inferry::values
