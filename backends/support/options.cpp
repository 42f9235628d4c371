#include "support/options.h"

#include <algorithm>

#include "core/error.h"
#include "core/text.h"

namespace inferry::backends {
namespace {

std::string plain_word(std::string_view word) {
  std::string plain = lower(trim(word));
  std::ranges::replace(plain, '-', '_');
  return plain;
}

}  // namespace

Options::Options(std::string runtime, const runtime::Settings& settings,
                 const std::vector<std::string>& known)
    : runtime_(std::move(runtime)) {
  for (const auto& [key, value] : settings) {
    if (std::ranges::count(known, plain_word(key)) == 0)
      fail_usage("--set {0}.{1}: {0} has no such option; {2}", runtime_, key, suggest(key, known));
    settings_[plain_word(key)] = value;
  }
}

std::optional<std::string> Options::text(const std::string& key) const {
  const auto found = settings_.find(key);
  return found == settings_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<std::int64_t> Options::positive(const std::string& key) const {
  if (!settings_.contains(key)) return std::nullopt;
  const auto number = parse_number<std::int32_t>(settings_.at(key));
  if (number.value_or(0) < 1) refuse(key, "give a whole number of 1 or more");
  return number;
}

bool Options::flag(const std::string& key, bool otherwise) const {
  if (!settings_.contains(key)) return otherwise;
  if (const std::optional<bool> given = parse_bool(settings_.at(key))) return *given;
  refuse(key, "give true or false");
}

std::optional<std::string> Options::word(const std::string& key,
                                         const std::vector<std::string>& words) const {
  if (!settings_.contains(key)) return std::nullopt;
  std::string given = plain_word(settings_.at(key));
  if (std::ranges::count(words, given) == 0) refuse(key, "use one of " + join(words));
  return given;
}

void Options::refuse(const std::string& key, std::string_view cure) const {
  fail_usage("--set {}.{}={}: {}", runtime_, key, text(key).value_or(""), cure);
}

}  // namespace inferry::backends
