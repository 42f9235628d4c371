#pragma once

#include <nlohmann/json.hpp>

#include "inferry/pipeline.h"

namespace inferry::pipeline {

using Json = nlohmann::ordered_json;

/// In the style of results: one line, a space after each separator, and U+FFFD for each byte that is not
/// UTF-8. Later runs know their own files by that.
std::string json_line(Json json);

double rounded(double value, int decimals);

std::string_view name_of(Event::Kind kind);

/// Adds the members `lines` and `zones`, where the source has any.
void add_counts(const SourceStats& source, Json& json);

/// The members of `Event::to_json` that come before those of its result.
Json json_of(const Event& event);

}  // namespace inferry::pipeline
