// How the values of options are read from what users write, and how a recipe's are written. For the table
// only.
#pragma once

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <utility>

#include "config/decoders.h"
#include "config/labels.h"
#include "config/recipe_keys.h"
#include "core/data/frame.h"
#include "inferry/pipeline.h"

namespace inferry::values {

inline bool flag(const Setting& setting) { return setting.as_bool(); }
inline std::string text(const Setting& setting) { return setting.as_text(); }
inline std::string_view word(const Setting& setting) { return trim(setting.as_text()); }
inline std::string secret(const Setting& setting) { return setting.as_text_or_variable(); }
inline auto decoder(const Setting& setting) { return decoder_names.at(setting.as_choice(decoder_names)); }
inline constexpr std::array<std::string_view, 2> rtsp_transports{"tcp", "udp"};
inline auto rtsp_transport(const Setting& setting) {
  return rtsp_transports.at(setting.as_choice(rtsp_transports));
}
inline fs::path path(const Setting& setting) { return setting.as_path(); }
inline double seconds(const Setting& setting) { return setting.as_seconds(); }
inline std::int64_t bytes(const Setting& setting) { return setting.as_bytes(); }
inline float fraction(const Setting& setting) { return setting.as_number<float>(0, 1); }

/// Whoever writes `clips = false` does not mean to record into a folder of that name.
inline fs::path output_folder(const Setting& setting) {
  if (const std::string given = lower(setting.text); given == "true" || given == "false")
    setting.expect("a folder, or else no such key");
  return setting.as_path();
}

/// In a list, a name may hold commas, and a word may not.
inline std::vector<std::string> names(const Setting& setting) { return setting.as_texts(); }
inline std::vector<std::string> words(const Setting& setting) {
  return split(join(names(setting), ","), ",");
}

template <int Least, int Most>
int whole(const Setting& setting) {
  return setting.as_number<int>(Least, Most);
}

template <class Number, int Most = 0>
Number amount(const Setting& setting) {
  return Most > 0 ? setting.as_number<Number>(0, Most) : setting.as_number<Number>(0);
}

template <class Number>
std::vector<Number> numbers(const Setting& setting) {
  std::vector<Number> all;
  for (const Setting& item : setting.as_list(", ()[]")) all.push_back(item.as_number<Number>());
  if (all.empty()) setting.expect("numbers");
  return all;
}

template <auto Read>
auto table_of(const Setting& setting) {
  std::map<std::string, decltype(Read(setting))> by_name;
  for (const Setting& entry : setting.as_entries()) by_name[entry.key] = Read(entry);
  return by_name;
}

/// Files would go at once if 30 days were taken for seconds.
inline double age(const Setting& setting) {
  constexpr double a_century = 3.2e9;
  const double limit = setting.as_seconds(a_century);
  if (limit > 0 && parse_number<double>(setting.text))
    setting.expect(R"(a time with its unit, such as "12h" or "30d")");
  return limit;
}

/// From "640x384", "640, 384", "(640, 384)" or a list; 0 for what is no whole number.
inline std::vector<int> factors(const Setting& setting) {
  std::vector<int> all;
  for (const std::string& part : setting.as_texts("xX×*, ()[]"))
    all.push_back(parse_number<int>(part).value_or(0));
  return all;
}

inline Size picture_size(const Setting& setting) {
  const std::vector<int> sides = factors(setting);
  const auto is_wrong = [](int side) { return side < 1 || side > max_picture_side; };
  if (sides.empty() || sides.size() > 2 || std::ranges::any_of(sides, is_wrong))
    setting.expect("WIDTHxHEIGHT, such as 640x384");
  return {sides.front(), sides.back()};
}

inline std::array<int, 2> keypoints(const Setting& setting) {
  std::vector<int> counts = factors(setting);
  if (counts.size() == 1) counts.push_back(3);
  if (counts.size() != 2 || counts[0] < 1 || counts[0] > 10'000 || counts[1] < 2 || counts[1] > 3)
    setting.expect("how many an object has, and whether 2 or 3 numbers each, such as 17x3");
  return {counts[0], counts[1]};
}

inline std::array<float, 3> per_channel(const Setting& setting) {
  const auto given = numbers<float>(setting);
  if (given.size() == 1) return {given[0], given[0], given[0]};
  if (given.size() != 3) setting.expect("one number or three");
  return {given[0], given[1], given[2]};
}

inline Shape shape(const Setting& setting) {
  Shape axes;
  for (const Setting& axis : setting.as_list("xX×, ()[]"))
    axes.push_back(axis.text == "?" || axis.text == "-1" ? dynamic : axis.as_number<int>(1));
  if (axes.empty()) setting.expect("a shape, such as 1x3x384x640");
  return axes;
}

/// Whether it has a folder or an extension, as "St. Bernard" and "v1.5" have not.
inline bool looks_like_path(std::string_view name) {
  const std::size_t dot = name.rfind('.');
  const std::string_view extension = dot == std::string_view::npos ? "" : name.substr(dot + 1);
  return name.find_first_of("/\\") != std::string_view::npos ||
         (!extension.empty() && std::isalpha(static_cast<unsigned char>(extension[0])) != 0);
}

inline Labels labels(const Setting& setting) {
  if (setting.kind != Setting::Kind::scalar) return setting.as_texts();
  const fs::path file = setting.as_path();
  std::error_code ignored;
  const bool is_there = fs::exists(fs::symlink_status(file, ignored)) && !is_folder(file);
  const bool are_names = setting.text.find(',') != std::string::npos || !looks_like_path(setting.text);
  return are_names && !is_there ? split_labels(setting.text) : read_labels(file);
}

inline std::map<std::string, std::string> settings(const Setting& setting) {
  if (setting.kind == Setting::Kind::scalar) {  // The value is the plugin's, commas and all.
    const std::size_t equals = setting.text.find('=');
    if (equals == 0 || equals == std::string::npos) setting.expect("KEY=VALUE");
    return {{setting.text.substr(0, equals), setting.text.substr(equals + 1)}};
  }
  std::map<std::string, std::string> by_key;
  for (const Setting& entry : setting.as_entries()) {
    if (entry.kind != Setting::Kind::table) by_key[entry.key] = entry.as_text();
    for (const Setting& inner : entry.items) by_key[entry.key + "." + inner.key] = inner.as_text();
  }
  return by_key;
}

inline OpForm op_form(const Setting& setting) {
  return static_cast<OpForm>(setting.as_choice(std::array<std::string_view, 2>{"kernel", "lowering"}));
}

inline std::map<std::string, OpForm> op_forms(const Setting& setting) {
  if (setting.kind == Setting::Kind::scalar && setting.text.find('=') == std::string::npos)
    return {{"", op_form(setting)}};
  return table_of<op_form>(setting);
}

inline std::map<std::string, float> thresholds(const Setting& setting) {
  std::map<std::string, float> by_class;
  for (const Setting& group :
       setting.kind == Setting::Kind::table ? std::vector{setting} : setting.as_list()) {
    for (const Setting& entry : group.as_entries()) by_class[entry.key] = fraction(entry);
  }
  return by_class;
}

inline constexpr std::string_view between_numbers = ",; ()[]";

inline std::vector<std::array<double, 2>> corners(const Setting& region) {
  const std::vector<Setting> given = region.as_list(between_numbers);
  if (given.size() % 2 != 0 || given.size() == 2)
    region.expect("X1,Y1,X2,Y2, or X,Y for each corner of a polygon");
  std::vector<std::array<double, 2>> points;
  for (std::size_t i = 0; i < given.size(); i += 2)
    points.push_back({amount<double>(given[i]), amount<double>(given[i + 1])});
  return points;
}

/// Several are parted by "|", or are a list whose entries are each more than a corner.
inline void set_regions(const Setting& setting, SourceOptions& options) {
  const auto is_region = [](const Setting& item) { return item.as_list(between_numbers).size() > 2; };
  const std::vector<Setting> regions = setting.kind == Setting::Kind::scalar           ? setting.as_list("|")
                                       : std::ranges::any_of(setting.items, is_region) ? setting.items
                                                                                       : std::vector{setting};
  options.roi.clear();
  options.more_rois.clear();
  for (const Setting& region : regions)
    (options.roi.empty() ? options.roi : options.more_rois.emplace_back()) = corners(region);
}

inline void add_plugins(const Setting& setting, ModelOptions& options) {
  for (const Setting& plugin : setting.each()) {
    const bool is_path = plugin.as_text().find('/') != std::string::npos || plugin.text.ends_with(".so");
    options.plugins.push_back(is_path ? plugin.as_path().string() : plugin.text);
  }
}

inline void add_recipe_file(const Setting& setting, Recipe& recipe) {
  const Recipe earlier = std::exchange(recipe, Recipe::read(setting.as_path()));
  fill_from(recipe, earlier);
}

template <class Value>
nlohmann::ordered_json json_of(const Value& value, std::span<const std::string_view> choices = {}) {
  if constexpr (requires { value.has_value(); }) {
    return json_of(*value, choices);
  } else if constexpr (std::is_enum_v<Value>) {
    return choices[static_cast<std::size_t>(value)];
  } else if constexpr (std::is_same_v<Value, Size>) {
    return fmt::format("{}x{}", value.width, value.height);
  } else if constexpr (std::is_floating_point_v<Value>) {
    // By way of its shortest text, since 0.7F would widen to 0.699999988079071.
    const std::string digits = fmt::format("{}", value);
    return std::isfinite(value) ? nlohmann::ordered_json::parse(digits) : nlohmann::ordered_json(digits);
  } else if constexpr (requires { typename Value::mapped_type; }) {
    std::map<std::string, nlohmann::ordered_json> entries;
    for (const auto& [name, entry] : value) entries[name] = json_of(entry);
    return entries;
  } else if constexpr (std::ranges::range<Value> && !std::is_same_v<Value, std::string>) {
    auto items = nlohmann::ordered_json::array();
    for (const auto& item : value) items.push_back(json_of(item));
    return items;
  } else {
    return value;
  }
}

}  // namespace inferry::values
