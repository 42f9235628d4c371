// Reads run files, and knows where in one each key may stand.
#include "inferry/run_file.h"

#include <algorithm>
#include <array>

#include "config/option_table.h"
#include "io/net/url.h"

namespace inferry {
namespace {

using Kind = Setting::Kind;
using ModelEntry = RunFile::ModelEntry;
using SourceEntry = RunFile::SourceEntry;
using Names = std::vector<std::string>;

constexpr std::size_t most_models = 1024;
constexpr std::array path_prefixes{"list:", "text:", "coco:", "yolo:", "crops:"};

/// `known` has the keys that this place takes besides the options of `scopes`.
[[noreturn]] void reject_key(const Setting& setting, Names known, const std::vector<Scope>& scopes) {
  const OptionRow* option = find_row(setting.key);
  const auto is = [&](Scope scope) { return option != nullptr && option->scope == scope; };
  if (is(Scope::run)) setting.reject("this key is the whole run's; move it above the first [[table]]");
  if (is(Scope::model) || is(Scope::recipe) || is(Scope::gallery))
    setting.reject("this key is a model's; move it under [[model]], or above the first [[table]]");
  if (is(Scope::source))
    setting.reject("this key is a source's; move it under [[source]], or above the first [[table]]");
  if (setting.name() == "output")
    setting.reject("there is no such key here; results go to `sink`, and `outputs` picks a model's tensors");
  for (const OptionRow& each : option_table()) {
    if (std::ranges::count(scopes, each.scope) > 0) known.emplace_back(each.key);
  }
  setting.reject("there is no such key here; " + suggest(setting.name(), known));
}

bool apply_to_model(const Setting& setting, ModelEntry& model) {
  return apply_option(setting, &model.options) || apply_option(setting, &model.options.recipe) ||
         apply_option(setting, &model.gallery);
}

/// A flag changes the galleries that a run has, wherever the file names them. False if the setting is no
/// gallery's, or if neither this model nor any that follows it has one.
bool apply_to_galleries(const Setting& setting, ModelEntry& model) {
  bool applied = !model.gallery.folder.empty() && apply_option(setting, &model.gallery);
  for (ModelEntry& next : model.then) applied |= apply_to_galleries(setting, next);
  return applied;
}

/// A path counts from the run file's folder; what only looks like one is left alone.
std::string location(const Setting& setting) {
  std::string text = setting.as_text_or_variable();
  if (text.empty()) setting.expect("a path");
  if (text == "-" || is_url(text) || text.starts_with("v4l2:")) return text;
  Setting path = setting;
  path.text = text;
  const std::string prefix = text.substr(0, text.find(':') + 1);
  const bool has_prefix = std::ranges::count(path_prefixes, prefix) > 0;
  if (has_prefix) path.text.erase(0, prefix.size());
  if (path.text == "-") return text;
  // Under a folder's name, a mistyped URL would pass for a path, and be shown with its password.
  std::error_code ignored;
  if (!has_prefix && lacks_scheme(text) && !std::filesystem::exists(path.as_path(), ignored)) return text;
  return (has_prefix ? prefix : "") + path.as_path().string();
}

/// The entries of a table, with a recipe file first, so that the keys beside it win wherever they stand.
std::vector<Setting> entries_of(const Setting& table) {
  std::vector<Setting> entries = table.items;
  std::stable_partition(entries.begin(), entries.end(),
                        [](const Setting& entry) { return entry.name() == "recipe_file"; });
  return entries;
}

void check_model_count(const Setting& setting, std::size_t count) {
  if (count > most_models) setting.reject(fmt::format("a run has at most {} models; split it", most_models));
}

void add_followers(const Setting& setting, ModelEntry& model);

ModelEntry read_model(const Setting& table, ModelEntry model, bool follows = false) {
  if (table.kind != Kind::table) model.paths.emplace_back(location(table));
  table.reject_doubled_keys();
  for (const Setting& entry : entries_of(table)) {
    if (entry.name() == "name") {
      model.name = entry.as_text();
    } else if (entry.name() == "path") {
      for (const Setting& path : entry.each()) model.paths.emplace_back(location(path));
    } else if (entry.name() == "then") {
      add_followers(entry, model);
    } else if (!(follows && apply_option(entry, &model.cascade)) && !apply_to_model(entry, model)) {
      reject_key(entry, {"name", "path"},
                 {Scope::recipe, Scope::model, Scope::gallery, follows ? Scope::cascade : Scope::model});
    }
  }
  if (model.paths.empty()) table.reject("it needs the key `path`");
  return model;
}

void add_followers(const Setting& setting, ModelEntry& model) {
  for (const Setting& next : setting.each()) {
    model.then.push_back(read_model(next, {}, true));
    check_model_count(next, 1 + model.then.size());
  }
}

/// Returns false unless the entry says where a source or sink is.
bool read_place(const Setting& entry, std::string& place) {
  if (entry.name() != "path" && entry.name() != "url" && entry.name() != "plugin") return false;
  if (!place.empty()) entry.reject("give only one of `path`, `url` and `plugin`");
  place = entry.name() == "plugin" ? entry.as_text() : location(entry);
  // As a missing file, it would be named with whatever secret it holds.
  std::error_code ignored;
  const std::string variable = entry.variable();
  if (entry.name() == "url" && !variable.empty() && !is_url(place) && !place.starts_with("v4l2:") &&
      !place.starts_with("/dev/") && !std::filesystem::exists(place, ignored)) {
    entry.reject(variable + " holds no URL; start it with a scheme, such as rtsp://");
  }
  return true;
}

SourceEntry read_source(const Setting& table, const SourceOptions& defaults) {
  SourceEntry source{table.kind == Kind::table ? "" : location(table), defaults};
  std::string variable = table.variable();
  table.reject_doubled_keys();
  for (const Setting& entry : table.items) {
    if (entry.name() == "name") {
      source.options.name = entry.as_text();
    } else if (entry.name() == "models" || entry.name() == "model") {
      source.options.models = entry.as_texts();
    } else if (entry.name() == "conf") {
      source.options.thresholds[""] = entry.as_number<float>(0, 1);
    } else if (read_place(entry, source.source)) {
      variable = entry.variable();
    } else if (!apply_option(entry, &source.options)) {
      reject_key(entry, {"name", "models", "conf", "path", "url", "plugin"}, {Scope::source});
    }
  }
  if (source.source.empty()) table.reject("it needs the key `path`, `url` or `plugin`");
  // Any part of a URL that is kept in a variable may be a secret.
  if (source.options.name.empty() && is_url(source.source)) source.options.name = variable;
  return source;
}

std::string read_sink(const Setting& table) {
  std::string sink = table.kind == Kind::table ? "" : location(table);
  std::vector<Setting> options;
  for (const Setting& entry : table.items) {
    if (!read_place(entry, sink)) options.push_back(entry);
  }
  if (sink.empty()) table.reject("it needs the key `path`, `url` or `plugin`");
  const std::string scheme = scheme_of(sink);
  const Names keys = scheme.starts_with("mqtt") ? Names{"home_assistant", "ca_file", "cert_file", "key_file"}
                     : scheme.starts_with("rtsp") ? Names{"ca_file"}
                     : scheme.starts_with("http") ? Names{"ca_file", "bearer_token"}
                                                  : Names{};
  for (const Setting& option : options) {
    if (keys.empty()) option.reject("this sink has only the key `path`, `url` or `plugin`");
    if (std::ranges::count(keys, option.name()) == 0)
      option.reject("this sink has no such key; " + suggest(option.name(), keys));
    sink = with_option(sink, option.name(),
                       option.name().ends_with("_file")  ? option.as_path().string()
                       : option.name() == "bearer_token" ? option.as_text_or_variable()
                                                         : option.as_text());
  }
  return sink;
}

void apply_to_run(const Setting& setting, RunFile& run) {
  if (setting.name() == "then") {
    for (ModelEntry& model : run.models) add_followers(setting, model);
    return;
  }
  // This stands in where there is no model, so that a wrong key or value is still told.
  ModelEntry no_model;

  bool known = apply_option(setting, &run.options);
  known |= run.models.empty() && apply_to_model(setting, no_model);
  known |= apply_option(setting, &run.source_defaults);
  bool has_gallery = false;
  for (ModelEntry& model : run.models) has_gallery |= apply_to_galleries(setting, model);
  for (ModelEntry& model : run.models) known |= has_gallery || apply_to_model(setting, model);
  for (SourceEntry& source : run.sources) {
    apply_option(setting, &source.options);
    if (setting.name() == "conf") source.options.thresholds.erase("");  // The flag beats a source's key.
  }
  if (known) return;
  reject_key(setting, {"model", "source", "sink"},
             {Scope::recipe, Scope::model, Scope::gallery, Scope::source, Scope::run});
}

}  // namespace

RunFile RunFile::read(const std::filesystem::path& file) {
  // Keys at the top are defaults for every model and source, so they are read first, into one of each.
  RunFile run{.models = {{}}, .sources = {{}}};
  std::map<std::string, std::vector<Setting>> parts;
  Setting defaults;
  for (const Setting& setting : Setting::read(file).items) {
    std::string name = setting.name();
    if (name.ends_with('s')) name.pop_back();
    if (name == "model" || name == "source" || name == "sink") {
      std::ranges::copy(setting.each(), std::back_inserter(parts[name]));
      std::ranges::stable_sort(parts[name], {}, &Setting::line);  // [[source]] and [[Source]] may take turns.
    } else {
      defaults.items.push_back(setting);
    }
  }
  defaults.reject_doubled_keys();
  for (const Setting& setting : entries_of(defaults)) apply_to_run(setting, run);
  const ModelEntry model_defaults = run.models[0];

  if (!parts["model"].empty()) run.models.clear();
  if (!parts["source"].empty()) run.sources.clear();
  std::size_t models = 0;
  for (const Setting& table : parts["model"]) {
    run.models.push_back(read_model(table, model_defaults));
    check_model_count(table, models += 1 + run.models.back().then.size());
  }
  for (const Setting& table : parts["source"]) run.sources.push_back(read_source(table, run.source_defaults));
  for (const Setting& table : parts["sink"]) run.sinks.push_back(read_sink(table));
  for (ModelEntry& model : run.models) {
    if (model.name.empty() && run.models.size() > 1) model.name = model.paths[0].stem().string();
  }
  run.file = file;
  return run;
}

void RunFile::set(std::string_view key, std::string_view value) {
  apply_to_run({.key = std::string(key), .text = std::string(value)}, *this);
  edits.emplace_back(
      [key = std::string(key), value = std::string(value)](RunFile& run) { run.set(key, value); });
}

void detail::set_list(RunFile& run, std::string_view key, std::span<const std::string> items) {
  Setting list{.key = std::string(key), .kind = Kind::list};
  for (const std::string& item : items) list.items.push_back({.key = list.key, .text = item});
  apply_to_run(list, run);
  run.edits.emplace_back([key = list.key, all = Names(items.begin(), items.end())](RunFile& again) {
    set_list(again, key, all);
  });
}

}  // namespace inferry
