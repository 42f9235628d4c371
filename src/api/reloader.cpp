#include "api/reloader.h"

#include <algorithm>
#include <utility>

#include "api/model_access.h"
#include "api/run_file_changes.h"
#include "core/error.h"
#include "core/log.h"
#include "core/text.h"

namespace inferry {
namespace {

const fs::path& file_to_follow(const RunFile& given) {
  if (given.file.empty())
    fail_usage("reload has no run file to follow; give one, as with --config site.toml");
  if (!is_file(given.file))
    fail_usage("{}: reload cannot read it again, since it is no ordinary file; save it as one",
               given.file.string());
  return given.file;
}

}  // namespace

Reloader::Reloader(const RunFile& given)
    : file_(file_to_follow(given)),
      edits_(given.edits),
      watcher_(file_),
      first_(read()),
      sources_(first_.sources) {
  const std::vector<std::optional<std::size_t>> places = match_sources(given.sources, sources_);
  for (std::size_t i = 0; i < places.size(); ++i) {
    follows_sources_ &= places[i] && is_same_source(given.sources[*places[i]], sources_[i]);
    numbers_.push_back(places[i].value_or(0));
  }
  for (std::size_t i = 0; i < first_.models.size(); ++i) {
    reporting_.push_back(reporting_keys(first_.models[i].options.recipe).to_json());
    follows_model_.push_back(given.models.size() == first_.models.size() &&
                             given.models[i].paths == first_.models[i].paths &&
                             reporting_keys(given.models[i].options.recipe).to_json() == reporting_[i]);
  }
}

Reloader::~Reloader() {
  {
    const std::lock_guard lock(mutex_);
    is_ending_ = true;
  }
  woken_.notify_all();
  if (thread_.joinable()) thread_.join();
}

void Reloader::start(std::shared_ptr<pipeline::Run> run) {
  run_ = std::move(run);
  thread_ = std::thread([this] { watch(); });
}

RunFile Reloader::read() const {
  RunFile run = RunFile::read(file_);
  for (const auto& edit : edits_) edit(run);
  return run;
}

void Reloader::watch() {
  constexpr std::chrono::milliseconds interval(200);
  while (!run_->stopped()) {
    try {
      if (watcher_.has_news()) about(file_.string(), [&] { reload(); });
    } catch (const std::exception& error) {
      if (watcher_.is_at_rest()) log::error("{}; nothing was changed, and the run goes on", error.what());
    }
    std::unique_lock lock(mutex_);
    if (woken_.wait_for(lock, interval, [&] { return is_ending_; })) return;
  }
}

void Reloader::change_models(const RunFile& now, pipeline::Changes& changes,
                             std::vector<std::string>& reporting) const {
  for (std::size_t i = 0; now.models.size() == first_.models.size() && i < now.models.size(); ++i) {
    if (!only_reports_otherwise(first_.models[i], now.models[i])) continue;
    const Recipe keys = reporting_keys(now.models[i].options.recipe);
    if (follows_model_[i] && std::exchange(reporting[i], keys.to_json()) != keys.to_json())
      changes.models[i] = detail::ModelAccess::share(models_[i].with_recipe(keys));
  }
}

/// Returns the run's number for each source that stays.
std::vector<std::optional<std::size_t>> Reloader::change_sources(const RunFile& now,
                                                                 pipeline::Changes& changes) const {
  std::vector<std::optional<std::size_t>> kept = match_sources(sources_, now.sources);
  changes.removed = {numbers_.begin(), numbers_.end()};
  for (std::size_t i = 0; i < kept.size(); ++i) {
    const RunFile::SourceEntry& source = now.sources[i];
    if (!kept[i]) {
      changes.added.push_back({source.source, source.options});
      continue;
    }
    if (!is_same_source(sources_[*kept[i]], source)) changes.tuned[numbers_[*kept[i]]] = source.options;
    kept[i] = numbers_[*kept[i]];
    changes.removed.erase(*kept[i]);
  }
  return kept;
}

void Reloader::reload() {
  RunFile now = read();
  if (!watcher_.is_at_rest()) return;
  if (now.models.empty() || now.models[0].paths.empty()) fail_usage("it names no model; add one");

  std::vector<std::string> for_restart = changes_for_restart(first_, now);
  for (std::size_t i = 0; i < std::min(now.models.size(), follows_model_.size()); ++i) {
    if (!follows_model_[i] && reporting_keys(now.models[i].options.recipe).to_json() != reporting_[i])
      for_restart.emplace_back("a model that the application has changed");
  }
  if (!follows_sources_ && !std::ranges::equal(sources_, now.sources, is_same_source))
    for_restart.emplace_back("the sources, which the application has replaced");

  pipeline::Changes changes;
  std::vector<std::string> reporting = reporting_;
  change_models(now, changes, reporting);
  std::vector<std::optional<std::size_t>> kept;
  if (follows_sources_) kept = change_sources(now, changes);
  // A plugin's own sources stand in for none, but are no source that anybody wrote.
  const auto is_written = [](const pipeline::SourceRequest& source) { return !source.source.empty(); };
  const auto was_removed = [&](std::size_t i) { return changes.removed.contains(numbers_[i]); };
  std::size_t removed = 0;
  for (std::size_t i = 0; i < sources_.size(); ++i)
    removed += was_removed(i) && !sources_[i].source.empty() ? 1 : 0;
  const std::string summary = fmt::format(
      "sources: {} added, {} removed, {} changed{}", std::ranges::count_if(changes.added, is_written),
      removed, changes.tuned.size(), changes.models.empty() ? "" : "; the models report otherwise");

  const std::optional<pipeline::Changed> changed = run_->change(std::move(changes));
  if (!changed) return;
  reporting_ = std::move(reporting);
  if (follows_sources_) {
    sources_ = std::move(now.sources);
    numbers_.clear();
    std::size_t next = changed->first_number;
    for (const std::optional<std::size_t>& number : kept) numbers_.push_back(number ? *number : next++);
  }
  if (!for_restart.empty())
    log::warning("{}: these changes take a restart, and are not in effect: {}", file_.string(),
                 join(for_restart));
  log::info("{}: reloaded; {}", file_.string(), summary);
}

}  // namespace inferry
