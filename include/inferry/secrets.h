// What may be shown of a source or sink as a user gave it; docs/reference/sources.md has the rule.
#pragma once

#include <string>
#include <string_view>

#include "inferry/export.h"

namespace inferry {

/// The URL that ends the text, as one may follow a plugin's name. Empty if it has none that could hold a
/// secret.
INFERRY_API std::string_view url_in(std::string_view text);

/// Without that URL's login, and with "***" for each part that is not known to be harmless.
INFERRY_API std::string without_secrets(std::string_view text);

}  // namespace inferry
