#include "inferry/run_file.h"

#include <algorithm>

#include "core/setting.h"
#include "media/decoding.h"
#include "media/url.h"
#include "tasks/recipe_keys.h"

namespace inferry {
namespace {

using Kind = Setting::Kind;
using ModelEntry = RunFile::ModelEntry;
using SourceEntry = RunFile::SourceEntry;

template <class Target>
struct Key {
  std::string_view name;
  void (*apply)(const Setting& setting, Target& target);
};

template <class Target, std::size_t Count>
bool apply_key(const std::array<Key<Target>, Count>& keys, const Setting& setting, Target& target) {
  const auto* key = std::ranges::find(keys, setting.name(), &Key<Target>::name);
  if (key != keys.end()) key->apply(setting, target);
  return key != keys.end();
}

template <class... Tables>
[[noreturn]] void reject_key(const Setting& setting, std::vector<std::string> known,
                             const Tables&... tables) {
  [[maybe_unused]] const auto add = [&](const auto& table) {
    for (const auto& key : table) known.emplace_back(key.name);
  };
  (add(tables), ...);
  setting.reject("there is no such key here; " + suggest(setting.name(), known));
}

/// NAME, if the whole text is "${NAME}"; else empty.
std::string variable_in(const std::string& text) {
  return text.starts_with("${") && text.find('}') == text.size() - 1 ? text.substr(2, text.size() - 3) : "";
}

std::string text_or_variable(const Setting& setting) {
  const std::string name = variable_in(setting.as_text());
  if (name.empty()) return setting.text;
  const std::optional<std::string> value = environment(name.c_str());
  if (!value) setting.reject("the environment variable " + name + " is not set; set it");
  return *value;
}

/// A path counts from the run file's folder; what only looks like one is left alone.
std::string location(const Setting& setting) {
  std::string text = text_or_variable(setting);
  if (text.empty()) setting.expect("a path");
  if (text == "-" || media::is_url(text) || text.starts_with("v4l2:")) return text;
  Setting path = setting;
  path.text = text;
  const bool has_prefix = text.starts_with("list:") || text.starts_with("text:");
  if (has_prefix) path.text.erase(0, 5);
  if (path.text == "-") return text;
  // Under a folder's name, a mistyped URL would pass for a path, and be shown with its password.
  std::error_code ignored;
  if (!has_prefix && media::lacks_scheme(text) && !std::filesystem::exists(path.as_path(), ignored))
    return text;
  return (has_prefix ? text.substr(0, 5) : "") + path.as_path().string();
}

/// One value or a list of them. Unlike `as_list`, it leaves the commas in a path alone.
std::vector<Setting> each_of(const Setting& setting) {
  return setting.kind == Kind::list ? setting.items : std::vector{setting};
}

void add_plugins(const Setting& setting, ModelOptions& options) {
  for (const Setting& plugin : each_of(setting)) {
    const bool is_path = plugin.as_text().find('/') != std::string::npos || plugin.text.ends_with(".so");
    options.plugins.push_back(is_path ? plugin.as_path().string() : plugin.text);
  }
}

void add_settings(const Setting& setting, ModelOptions& options) {
  if (setting.kind == Kind::scalar) {  // The value is the plugin's, commas and all.
    const std::size_t equals = setting.text.find('=');
    if (equals == 0 || equals == std::string::npos) setting.expect("KEY=VALUE");
    options.settings[setting.text.substr(0, equals)] = setting.text.substr(equals + 1);
    return;
  }
  for (const Setting& entry : setting.as_entries()) {
    if (entry.kind != Kind::table) options.settings[entry.key] = entry.as_text();
    for (const Setting& inner : entry.items) options.settings[entry.key + "." + inner.key] = inner.as_text();
  }
}

void add_op_forms(const Setting& setting, ModelOptions& options) {
  constexpr std::array<std::string_view, 2> forms{"kernel", "lowering"};
  const bool for_all = setting.kind == Kind::scalar && setting.text.find('=') == std::string::npos;
  for (const Setting& entry : for_all ? std::vector{setting} : setting.as_entries()) {
    options.op_forms[for_all ? "" : entry.key] = static_cast<OpForm>(entry.as_choice(forms));
  }
}

void read_recipe(const Setting& setting, ModelOptions& options) {
  Recipe recipe = Recipe::read(setting.as_path());
  tasks::fill_from(recipe, options.recipe);
  options.recipe = recipe;
}

void add_thresholds(const Setting& setting, SourceOptions& options) {
  for (const Setting& group : setting.kind == Kind::table ? std::vector{setting} : setting.as_list()) {
    for (const Setting& entry : group.as_entries())
      options.thresholds[entry.key] = entry.as_number<float>(0, 1);
  }
}

void read_region(const Setting& setting, SourceOptions& options) {
  const std::vector<Setting> numbers = setting.as_list(",; ()[]");
  if (numbers.size() % 2 != 0 || numbers.size() == 2)
    setting.expect("X1,Y1,X2,Y2, or X,Y for each corner of a polygon");
  options.roi.clear();
  for (std::size_t i = 0; i < numbers.size(); i += 2)
    options.roi.push_back({numbers[i].as_number<double>(0), numbers[i + 1].as_number<double>(0)});
}

constexpr std::array<std::string_view, 3> profiles{"latency", "throughput", "power_saving"};
constexpr std::array<std::string_view, 3> precisions{"float32", "float16", "bfloat16"};
constexpr int most = 4096;

constexpr std::array<Key<ModelOptions>, 10> model_keys{{
    {"runtime", [](const Setting& s, ModelOptions& o) { o.runtimes = s.as_texts(); }},
    {"strict", [](const Setting& s, ModelOptions& o) { o.strict = s.as_bool(); }},
    {"profile",
     [](const Setting& s, ModelOptions& o) { o.profile = static_cast<Profile>(s.as_choice(profiles)); }},
    {"precision", [](const Setting& s,
                     ModelOptions& o) { o.precision = static_cast<Precision>(s.as_choice(precisions)); }},
    {"as_exported", [](const Setting& s, ModelOptions& o) { o.as_exported = s.as_bool(); }},
    {"plugin", add_plugins},
    {"plugins", add_plugins},
    {"set", add_settings},
    {"ops", add_op_forms},
    {"recipe_file", read_recipe},
}};

constexpr std::array<Key<SourceOptions>, 13> source_keys{{
    {"live", [](const Setting& s, SourceOptions& o) { o.live = s.as_bool(); }},
    {"max_age", [](const Setting& s, SourceOptions& o) { o.max_age = s.as_seconds(); }},
    {"fps", [](const Setting& s, SourceOptions& o) { o.fps = s.as_number<double>(0); }},
    {"max_frames", [](const Setting& s, SourceOptions& o) { o.max_frames = s.as_number<int>(0); }},
    {"decoder",
     [](const Setting& s, SourceOptions& o) {
       o.decoder = media::decoder_names.at(s.as_choice(media::decoder_names));
     }},
    {"timeout", [](const Setting& s, SourceOptions& o) { o.timeout = s.as_seconds(); }},
    {"max_backoff", [](const Setting& s, SourceOptions& o) { o.max_backoff = s.as_seconds(); }},
    {"thresholds", add_thresholds},
    {"roi", read_region},
    {"track", [](const Setting& s, SourceOptions& o) { o.track = s.as_bool(); }},
    {"events", [](const Setting& s, SourceOptions& o) { o.events = s.as_bool(); }},
    {"appear_after", [](const Setting& s, SourceOptions& o) { o.appear_after = s.as_seconds(); }},
    {"gone_after", [](const Setting& s, SourceOptions& o) { o.gone_after = s.as_seconds(); }},
}};

constexpr std::array<Key<CascadeOptions>, 3> cascade_keys{{
    {"on", [](const Setting& s, CascadeOptions& o) { o.on = s.as_texts(); }},
    {"margin", [](const Setting& s, CascadeOptions& o) { o.margin = s.as_number<float>(0, 10); }},
    {"min_size", [](const Setting& s, CascadeOptions& o) { o.min_size = s.as_number<float>(0); }},
}};

constexpr std::array<Key<RunFile>, 7> run_keys{{
    {"workers", [](const Setting& s, RunFile& run) { run.options.workers = s.as_number<int>(0, most); }},
    {"threads", [](const Setting& s, RunFile& run) { run.options.threads = s.as_number<int>(0, most); }},
    {"batch", [](const Setting& s, RunFile& run) { run.options.batch = s.as_number<int>(0, most); }},
    {"batch_wait", [](const Setting& s, RunFile& run) { run.options.batch_wait = s.as_seconds(); }},
    {"stats", [](const Setting& s, RunFile& run) { run.options.stats = s.as_path(); }},
    {"serve", [](const Setting& s, RunFile& run) { run.options.serve = trim(s.as_text()); }},
    {"token", [](const Setting& s, RunFile& run) { run.options.token = text_or_variable(s); }},
}};

bool apply_to_model(const Setting& setting, ModelOptions& options) {
  return apply_key(model_keys, setting, options) || tasks::apply_setting(setting, options.recipe);
}

/// The entries of a table, with a recipe file first, so that the keys beside it win wherever they stand.
std::vector<Setting> entries_of(const Setting& table) {
  std::vector<Setting> entries = table.items;
  std::stable_partition(entries.begin(), entries.end(),
                        [](const Setting& entry) { return entry.name() == "recipe_file"; });
  return entries;
}

ModelEntry read_model(const Setting& table, ModelEntry model, bool follows = false) {
  if (table.kind != Kind::table) model.paths.emplace_back(location(table));
  for (const Setting& entry : entries_of(table)) {
    if (entry.name() == "name") {
      model.name = entry.as_text();
    } else if (entry.name() == "path") {
      for (const Setting& path : each_of(entry)) model.paths.emplace_back(location(path));
    } else if (entry.name() == "then") {
      for (const Setting& next : each_of(entry)) model.then.push_back(read_model(next, {}, true));
    } else if (!(follows && apply_key(cascade_keys, entry, model.cascade)) &&
               !apply_to_model(entry, model.options)) {
      std::vector<std::string> known = tasks::recipe_keys();
      known.insert(known.end(), {"name", "path", "then"});
      if (follows) reject_key(entry, known, model_keys, cascade_keys);
      reject_key(entry, known, model_keys);
    }
  }
  if (model.paths.empty()) table.reject("it needs the key `path`");
  return model;
}

/// Returns false unless the entry says where a source or sink is.
bool read_place(const Setting& entry, std::string& place) {
  if (entry.name() != "path" && entry.name() != "url" && entry.name() != "plugin") return false;
  if (!place.empty()) entry.reject("give only one of `path`, `url` and `plugin`");
  place = entry.name() == "plugin" ? entry.as_text() : location(entry);
  return true;
}

SourceEntry read_source(const Setting& table, const SourceOptions& defaults) {
  SourceEntry source{table.kind == Kind::table ? "" : location(table), defaults};
  std::string variable = variable_in(table.text);
  for (const Setting& entry : table.items) {
    if (entry.name() == "name") {
      source.options.name = entry.as_text();
    } else if (entry.name() == "models" || entry.name() == "model") {
      source.options.models = entry.as_texts();
    } else if (entry.name() == "conf") {
      source.options.thresholds[""] = entry.as_number<float>(0, 1);
    } else if (read_place(entry, source.source)) {
      variable = variable_in(entry.text);
    } else if (!apply_key(source_keys, entry, source.options)) {
      reject_key(entry, {"name", "models", "conf", "path", "url", "plugin"}, source_keys);
    }
  }
  if (source.source.empty()) table.reject("it needs the key `path`, `url` or `plugin`");
  // Any part of a URL that is kept in a variable may be a secret.
  if (source.options.name.empty() && media::is_url(source.source)) source.options.name = variable;
  return source;
}

std::string read_sink(const Setting& table) {
  std::string sink = table.kind == Kind::table ? "" : location(table);
  std::vector<Setting> options;
  for (const Setting& entry : table.items) {
    if (!read_place(entry, sink)) options.push_back(entry);
  }
  if (sink.empty()) table.reject("it needs the key `path`, `url` or `plugin`");
  const std::vector<std::string> mqtt_keys{"home_assistant", "ca_file", "cert_file", "key_file"};
  for (const Setting& option : options) {
    if (!media::scheme_of(sink).starts_with("mqtt"))
      option.reject("this sink has only the key `path`, `url` or `plugin`");
    if (std::ranges::count(mqtt_keys, option.name()) == 0) reject_key(option, mqtt_keys);
    sink = media::with_option(
        sink, option.name(), option.name().ends_with("_file") ? option.as_path().string() : option.as_text());
  }
  return sink;
}

void apply_to_run(const Setting& setting, RunFile& run) {
  if (setting.name() == "then") {
    for (const Setting& next : each_of(setting)) {
      for (ModelEntry& model : run.models) model.then.push_back(read_model(next, {}, true));
    }
    return;
  }
  // This stands in where there is no model, so that a wrong key or value is still told.
  ModelOptions no_model;

  bool known = apply_key(run_keys, setting, run);
  known |= run.models.empty() && apply_to_model(setting, no_model);
  known |= apply_key(source_keys, setting, run.source_defaults);
  for (ModelEntry& model : run.models) known |= apply_to_model(setting, model.options);
  for (SourceEntry& source : run.sources) {
    apply_key(source_keys, setting, source.options);
    if (setting.name() == "conf") source.options.thresholds.erase("");  // The flag beats a source's key.
  }
  if (known) return;
  std::vector<std::string> keys = tasks::recipe_keys();
  keys.insert(keys.end(), {"model", "then", "source", "sink"});
  reject_key(setting, keys, run_keys, model_keys, source_keys);
}

}  // namespace

RunFile RunFile::read(const std::filesystem::path& file) {
  // Keys at the top are defaults for every model and source, so they are read first, into one of each.
  RunFile run{.models = {{}}, .sources = {{}}};
  std::map<std::string, std::vector<Setting>> parts;
  for (const Setting& setting : entries_of(Setting::read(file))) {
    std::string name = setting.name();
    if (name.ends_with('s')) name.pop_back();
    if (name == "model" || name == "source" || name == "sink") {
      std::ranges::copy(each_of(setting), std::back_inserter(parts[name]));
    } else {
      apply_to_run(setting, run);
    }
  }
  const ModelEntry model_defaults = run.models[0];

  if (!parts["model"].empty()) run.models.clear();
  if (!parts["source"].empty()) run.sources.clear();
  for (const Setting& table : parts["model"]) run.models.push_back(read_model(table, model_defaults));
  for (const Setting& table : parts["source"]) run.sources.push_back(read_source(table, run.source_defaults));
  for (const Setting& table : parts["sink"]) run.sinks.push_back(read_sink(table));
  for (ModelEntry& model : run.models) {
    if (model.name.empty() && run.models.size() > 1) model.name = model.paths[0].stem().string();
  }
  return run;
}

void RunFile::set(std::string_view key, std::string_view value) {
  apply_to_run({.key = std::string(key), .text = std::string(value)}, *this);
}

Pipeline RunFile::make_pipeline() const {
  Pipeline pipeline(options);
  for (ModelEntry model : models) {
    if (model.options.threads == 0) model.options.threads = options.threads;
    pipeline.add_model(model.open(), model.name);
  }
  for (const SourceEntry& source : sources) pipeline.add_source(source.source, source.options);
  for (const std::string& sink : sinks) pipeline.add_sink(sink);
  return pipeline;
}

}  // namespace inferry
