#include "api/run_file_changes.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "core/text.h"
#include "pipeline/stream.h"

namespace inferry {
namespace {

template <class Keys>
auto reporting(Keys& of) {
  return std::tie(of.conf, of.iou, of.agnostic, of.classes, of.max_detections, of.top_k);
}

bool is_same_but_for_recipe(const RunFile::ModelEntry& one, const RunFile::ModelEntry& other);

bool is_same_model(const RunFile::ModelEntry& one, const RunFile::ModelEntry& other) {
  return is_same_but_for_recipe(one, other) && one.options.recipe.to_json() == other.options.recipe.to_json();
}

bool is_same_but_for_recipe(const RunFile::ModelEntry& one, const RunFile::ModelEntry& other) {
  const auto keys = [](const RunFile::ModelEntry& of) {
    const ModelOptions& its = of.options;
    return std::tie(of.paths, of.name, its.runtimes, its.strict, its.profile, its.precision, its.threads,
                    its.as_exported, its.plugins, its.settings, its.op_forms, of.cascade.name, of.cascade.on,
                    of.cascade.margin, of.cascade.min_size, of.cascade.align_faces, of.gallery.folder,
                    of.gallery.min_similarity, of.gallery.follower);
  };
  return keys(one) == keys(other) && std::ranges::equal(one.then, other.then, is_same_model);
}

void name_changed_options(const PipelineOptions& first, const PipelineOptions& now,
                          std::vector<std::string>& keys) {
  const auto compare = [&](const char* key, auto member) {
    if (first.*member != now.*member) keys.emplace_back(key);
  };
  using Run = PipelineOptions;
  compare("workers", &Run::workers);
  compare("threads", &Run::threads);
  compare("batch", &Run::batch);
  compare("batch_wait", &Run::batch_wait);
  compare("stats", &Run::stats);
  compare("serve", &Run::serve);
  compare("token", &Run::token);
  compare("overwrite", &Run::overwrite);
  compare("worker_timeout", &Run::worker_timeout);
  compare("keep_size", &Run::keep_size);
  compare("keep_for", &Run::keep_for);
  compare("clips", &Run::clips);
  compare("clip_before", &Run::clip_before);
  compare("clip_after", &Run::clip_after);
  compare("totals", &Run::totals);
  compare("reload", &Run::reload);
  compare("until_stopped", &Run::until_stopped);
  compare("max_requests", &Run::max_requests);
  compare("request_timeout", &Run::request_timeout);
  compare("max_pixels", &Run::max_pixels);
  compare("max_body", &Run::max_body);
  compare("max_connections", &Run::max_connections);
  compare("tls_cert", &Run::tls_cert);
  compare("tls_key", &Run::tls_key);
  compare("blur", &Run::blur);
}

}  // namespace

bool is_same_source(const RunFile::SourceEntry& one, const RunFile::SourceEntry& other) {
  return one.source == other.source && one.options == other.options;
}

std::vector<std::optional<std::size_t>> match_sources(const std::vector<RunFile::SourceEntry>& before,
                                                      const std::vector<RunFile::SourceEntry>& now) {
  std::multimap<std::string_view, std::size_t> unmatched;
  for (std::size_t i = 0; i < before.size(); ++i) unmatched.emplace(before[i].source, i);
  std::vector<std::optional<std::size_t>> matches(now.size());
  // One camera may be there twice, so those that are unchanged choose first.
  for (const bool may_be_tuned : {false, true}) {
    for (std::size_t i = 0; i < now.size(); ++i) {
      const SourceOptions& wanted = now[i].options;
      for (auto [entry, end] = unmatched.equal_range(now[i].source); !matches[i] && entry != end; ++entry) {
        const SourceOptions& old = before[entry->second].options;
        if ((may_be_tuned ? pipeline::tuned(old, wanted) : old) != wanted) continue;
        matches[i] = entry->second;
        unmatched.erase(entry);
        break;
      }
    }
  }
  return matches;
}

Recipe reporting_keys(const Recipe& recipe) {
  Recipe keys;
  reporting(keys) = reporting(recipe);
  return keys;
}

bool only_reports_otherwise(const RunFile::ModelEntry& first, const RunFile::ModelEntry& now) {
  const Recipe& wanted = now.options.recipe;
  Recipe reached = first.options.recipe;
  if (wanted.conf) reached.conf = wanted.conf;
  if (wanted.iou) reached.iou = wanted.iou;
  if (wanted.agnostic) reached.agnostic = wanted.agnostic;
  if (!wanted.classes.empty()) reached.classes = wanted.classes;
  if (wanted.max_detections) reached.max_detections = wanted.max_detections;
  if (wanted.top_k) reached.top_k = wanted.top_k;
  return is_same_but_for_recipe(first, now) && reached.to_json() == wanted.to_json();
}

std::vector<std::string> changes_for_restart(const RunFile& first, const RunFile& now) {
  std::vector<std::string> keys;
  name_changed_options(first.options, now.options, keys);
  if (first.sinks != now.sinks) keys.emplace_back("the sinks");
  if (first.models.size() != now.models.size()) keys.emplace_back("the number of models");
  for (std::size_t i = 0; first.models.size() == now.models.size() && i < now.models.size(); ++i) {
    const std::string& name = first.models[i].name;
    if (!only_reports_otherwise(first.models[i], now.models[i]))
      keys.push_back(name.empty() ? "the model" : "the model " + quote(name));
  }
  if ((!now.options.serve.empty() || now.sources.empty()) &&
      first.source_defaults.blur != now.source_defaults.blur)
    keys.emplace_back("blur, as far as it is for requests");
  return keys;
}

}  // namespace inferry
