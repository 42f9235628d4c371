// A recipe's TOML is printed from its JSON tree, since toml++ 3.3 cannot print short floats that read back
// the same.
#include "config/recipe_keys.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "config/option_table.h"
#include "core/data/frame.h"

namespace inferry {
namespace {

using nlohmann::ordered_json;

ordered_json object_of(const Recipe& recipe) {
  auto object = ordered_json::object();
  for (const OptionRow& key : option_table()) {
    if (key.is_set != nullptr && key.is_set(recipe) && key.key != "labels")
      object[key.key] = key.value_in(key, recipe);
  }
  if (!recipe.labels.empty()) object["labels"] = recipe.labels;  // Last, for they are long.
  return object;
}

/// On one line. toml++ 3.3 would print 0.7 as 0.69999999999999996, and give each label a line.
std::string toml_of(const ordered_json& value) {
  if (value.is_string()) return quote(value.get<std::string>());
  if (value.is_number_float()) return fmt::format("{}", value.get<double>());
  if (value.is_primitive()) return value.dump();
  std::vector<std::string> items;
  for (const auto& item : value.items())
    items.push_back((value.is_object() ? quote(item.key()) + " = " : "") + toml_of(item.value()));
  return value.is_object() ? "{ " + join(items) + " }" : "[" + join(items) + "]";
}

void apply_or_reject(const Setting& setting, Recipe& recipe) {
  const OptionRow* row = find_row(setting.key);
  if (row != nullptr && row->is_set != nullptr) return row->apply(*row, setting, &recipe);
  std::vector<std::string> known;
  for (const OptionRow& key : option_table()) {
    if (key.is_set != nullptr) known.emplace_back(key.key);
  }
  // What Ultralytics calls them is too far from our keys for a guess by spelling.
  const std::string name = setting.name();
  const std::string ours = name == "imgsz"          ? "size"
                           : name == "names"        ? "labels"
                           : name == "agnostic_nms" ? "agnostic"
                                                    : name;
  setting.reject("a recipe has no such key; " + suggest(ours, known));
}

}  // namespace

void Recipe::set(std::string_view key, std::string_view value) {
  apply_or_reject({.key = std::string(key), .text = std::string(value)}, *this);
}

Recipe Recipe::read(const std::filesystem::path& file) { return recipe_from(Setting::read(file)); }

std::string Recipe::to_toml() const {
  const ordered_json object = object_of(*this);
  std::string toml;
  for (const auto& entry : object.items()) toml += entry.key() + " = " + toml_of(entry.value()) + "\n";
  return toml;
}

std::string Recipe::to_json() const {
  return object_of(*this).dump(-1, ' ', false, ordered_json::error_handler_t::replace);
}

Recipe recipe_from(const Setting& table) {
  Recipe recipe;
  table.reject_doubled_keys();
  for (const Setting& setting : table.items) apply_or_reject(setting, recipe);
  return recipe;
}

void fill_from(Recipe& recipe, const Recipe& weaker) {
  for (const OptionRow& key : option_table()) {
    if (key.is_set != nullptr && !key.is_set(recipe)) key.copy(weaker, recipe);
  }
}

void check_values(const Recipe& recipe) {
  const Size size = recipe.size.value_or(Size{1, 1});
  if (std::min(size.width, size.height) < 1 || std::max(size.width, size.height) > max_picture_side)
    fail_usage("each side of size must be from 1 to {}", max_picture_side);
  if (recipe.crop && !(*recipe.crop >= 0.01F))
    fail_usage("crop is the part of the picture that is kept; give 0.01 to 1");
  if (recipe.std && std::ranges::count(*recipe.std, 0.0F) > 0)
    fail_usage("pixels are divided by std, so it cannot be 0");
  if (recipe.antialias == false && recipe.interpolation == Interpolation::bicubic)
    fail_usage(
        "bicubic resizing is Pillow's, which always antialiases; leave out one of antialias and "
        "interpolation");
  if (recipe.keypoints &&
      ((*recipe.keypoints)[0] < 1 || (*recipe.keypoints)[1] < 2 || (*recipe.keypoints)[1] > 3))
    fail_usage("keypoints is how many an object has, and whether 2 or 3 numbers each, such as 17x3");
  if (recipe.top_k.value_or(1) < 1 || recipe.max_detections.value_or(1) < 1)
    fail_usage("top_k and max_detections must be 1 or more");
  for (const float fraction : {recipe.conf.value_or(0), recipe.iou.value_or(0)}) {
    if (!(fraction >= 0 && fraction <= 1)) fail_usage("conf and iou must be from 0 to 1");
  }
}

}  // namespace inferry
