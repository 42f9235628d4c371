#include <set>

#include "config/option_rows.h"

namespace inferry::values {
namespace {

constexpr std::array<std::string_view, 3> box_parts{"foot", "center", "top"};
constexpr std::size_t most_marks = 10'000;  // Of a source's lines, of its zones, and of a zone's corners.

/// The keys of one line or zone. The first is what a value without a key is.
template <class Mark>
std::vector<std::string> keys_of_mark() {
  if (std::is_same_v<Mark, Line>) return {"points", "classes", "count_by"};
  return {"points", "classes", "count_by", "max_dwell", "max_occupancy"};
}

void set_mark_points(const Setting& setting, Line& line) {
  if (setting.as_list(between_numbers).size() != 4) setting.expect("X1,Y1,X2,Y2");
  const auto ends = corners(setting);
  line.from = ends[0];
  line.to = ends[1];
}

void set_mark_points(const Setting& setting, Zone& zone) {
  zone.corners = corners(setting);
  if (zone.corners.size() > most_marks)
    setting.reject(fmt::format("a zone has at most {} corners", most_marks));
}

/// `setting` has the key by which messages name it.
template <class Mark>
void set_mark_key(const std::string& key, const Setting& setting, Mark& mark) {
  if (key == "points") return set_mark_points(setting, mark);
  if (std::ranges::count(keys_of_mark<Mark>(), key) == 0)
    setting.reject("there is no such key here; " + suggest(key, keys_of_mark<Mark>()));
  if (key == "classes") mark.classes = names(setting);
  if (key == "count_by") mark.count_by = static_cast<CountBy>(setting.as_choice(box_parts));
  if constexpr (std::is_same_v<Mark, Zone>) {
    if (key == "max_dwell") mark.max_dwell = seconds(setting);
    if (key == "max_occupancy") mark.max_occupancy = amount<int>(setting);
  }
}

/// `entry` is a name with its points or with a table of its keys, or it is NAME.KEY with a value. It changes
/// the one of that name, if there is one.
template <class Mark>
void add_mark(const std::string& option, Setting entry, std::vector<Mark>& marks) {
  std::string name = entry.key;
  std::string key = "points";
  if (const std::size_t dot = name.rfind('.');
      dot != std::string::npos && entry.kind != Setting::Kind::table) {
    const std::string suffix = Setting{.key = name.substr(dot + 1)}.name();
    if (std::ranges::count(keys_of_mark<Zone>(), suffix) > 0) {
      key = suffix;
      name.resize(dot);
    }
  }
  entry.key = option + " " + entry.key;
  auto mark = std::ranges::find(marks, name, &Mark::name);
  if (mark == marks.end()) {
    if (marks.size() == most_marks) entry.reject(fmt::format("a source has at most {} of them", most_marks));
    mark = marks.insert(mark, Mark{.name = name});
  }
  if (entry.kind != Setting::Kind::table) return set_mark_key(key, entry, *mark);
  entry.reject_doubled_keys();
  for (Setting& inner : entry.items) {
    key = inner.name();
    inner.key = entry.key + "." + inner.key;
    set_mark_key(key, inner, *mark);
  }
}

/// Each of a list of tables has its name as a key.
std::vector<Setting> entries_by_name(const Setting& setting) {
  if (setting.kind != Setting::Kind::list) return setting.as_entries();
  std::vector<Setting> entries;
  for (const Setting& item : setting.items) {
    if (item.kind != Setting::Kind::table) {
      std::ranges::move(item.as_entries(), std::back_inserter(entries));
      continue;
    }
    Setting& entry = entries.emplace_back(item);
    const auto name = std::ranges::find(entry.items, "name", &Setting::name);
    if (name == entry.items.end()) item.reject("it needs the key `name`");
    entry.key = name->as_text();
    entry.items.erase(name);
  }
  return entries;
}

template <auto Member>
void add_marks(const Setting& setting, SourceOptions& options) {
  const std::vector<Setting> entries = entries_by_name(setting);
  if (entries.empty() && setting.kind == Setting::Kind::scalar) setting.expect("NAME=X,Y,X,Y");
  std::set<std::string> taken;
  for (const Setting& entry : entries) {
    if (!taken.insert(entry.key).second)
      setting.reject(quote(entry.key) + " is there twice; give each its own name");
    add_mark(setting.key, entry, options.*Member);
  }
}

void add_lines(const Setting& setting, SourceOptions& options) {
  add_marks<&SourceOptions::lines>(setting, options);
}
void add_zones(const Setting& setting, SourceOptions& options) {
  add_marks<&SourceOptions::zones>(setting, options);
}

}  // namespace

std::vector<OptionRow> counting_options() {
  using enum Option::Type;
  constexpr Option::Group group{Option::Level::run, "Lines and zones"};
  // clang-format off
  return {
    /// An arrow in the picture shows which way is `in`.
    row<add_lines>({group, "line", "NAME=X1,Y1,X2,Y2",
        "Count what crosses it; if drawn rightwards, down is in; repeatable", entries}),
    /// Give two corners of a rectangle, or all corners of a polygon.
    row<add_zones>({group, "zone", "NAME=X,Y,X,Y,...",
        "Count and time what stays in this rectangle or polygon; repeatable", entries}),
    /// By name or number. Prefer it to `classes`, which removes a box whose label is briefly wrong, and so
    /// may break its track.
    row<&SourceOptions::count_classes, names>({group, "count_classes", "LIST", "Count only these", list}),
    /// `foot` is the middle of the bottom edge. Use `center` for a camera that looks straight down.
    row<&SourceOptions::count_by>({group, "count_by", "PART", "Of the box: {}; default foot"},
        {box_parts.begin(), box_parts.end()}),
    row<&SourceOptions::max_dwell, seconds>({group, "max_dwell", "SECONDS",
        "An event for staying longer in a zone"}),
    row<&SourceOptions::max_occupancy, amount<int>>({group, "max_occupancy", "N",
        "An event for more than these in a zone"}),
    /// The default is under the first of `$STATE_DIRECTORY`, which systemd sets, `$XDG_STATE_HOME/inferry`
    /// and `~/.local/state/inferry`. Each run file has a folder of its own there, and runs without one share
    /// a folder. In a container, name a volume.
    row<&PipelineOptions::totals, output_folder>({group, "totals", "FOLDER/",
        "For live sources' totals; default in ~/.local/state/inferry", file}),
  };
  // clang-format on
}

}  // namespace inferry::values
