#include "server/routes/picture_request.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "core/text.h"

namespace inferry::server {
namespace {

/// No other key may reach `Recipe::set`, since some open files.
constexpr std::array<std::string_view, 7> recipe_keys{"conf",           "iou",   "agnostic", "classes",
                                                      "max_detections", "top_k", "task"};
constexpr std::size_t longest_value = 8192;

/// False if it is not one of the keys.
bool apply_key(PictureRequest& asked, std::string_view given_key, std::string_view value) {
  std::string key(given_key);
  std::ranges::replace(key, '-', '_');
  if (key == "token" || key == "api_key") return true;
  if (key == "min_confidence") key = "conf";  // DeepStack's word.
  if (key != "format" && std::ranges::count(recipe_keys, key) == 0) return false;
  if (value.size() > longest_value) fail_usage("{}: it is longer than {} bytes", key, longest_value);
  if (key == "format") {
    asked.format = lower(value);
  } else if (!value.empty() || key == "agnostic") {
    Recipe& recipe = asked.request.recipe;
    const std::vector<std::string> earlier =
        key == "classes" ? std::move(recipe.classes) : std::vector<std::string>();
    recipe.set(key, value.empty() ? "true" : value);
    recipe.classes.insert(recipe.classes.begin(), earlier.begin(), earlier.end());
  }
  return true;
}

}  // namespace

PictureRequest take_picture_request(Call& call) {
  constexpr std::size_t most_keys = 128;
  PictureRequest asked;
  std::string& encoded = asked.request.encoded;
  encoded = std::move(call.body);
  for (FormField& field : call.form) {
    // Other fields are passed over: clients send what their own server took.
    if (apply_key(asked, field.name, field.value)) continue;
    if (field.value.empty() || !(field.filename || field.name == "image" || field.name == "file")) continue;
    if (!encoded.empty()) fail_usage("the form has several files; send one picture in each request");
    encoded = std::move(field.value);
    asked.filename = field.filename.value_or("");
  }
  call.form.clear();
  if (call.query.size() > most_keys) fail_usage("the query has more than {} keys", most_keys);
  for (const auto& [key, value] : call.query) {
    if (!key.empty() && !apply_key(asked, key, value))
      fail_usage("{}: a request has no such key; it may have {} and format", quote(key),
                 fmt::join(recipe_keys, ", "));
  }
  if (encoded.empty()) fail_usage("there is no picture; send its bytes as the body, or as a form's file");
  return asked;
}

void check_object_count(const Recipe& asked, const Recipe& own) {
  const int most = std::max(own.max_detections.value_or(0), 1000);
  if (asked.max_detections > most)
    fail_usage(
        "max_detections: a request may ask for {} at most; for more, start the server with --max-detections",
        most);
}

}  // namespace inferry::server
