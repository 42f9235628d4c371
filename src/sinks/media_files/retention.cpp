#include "sinks/media_files/retention.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "core/log.h"
#include "io/file_identity.h"
#include "media/provenance.h"

namespace inferry::pipeline {
namespace {

using namespace std::chrono_literals;

constexpr auto scan_interval = 5min;  // Others may add and delete files too.
constexpr auto time_slice = 20ms;
constexpr double longest_segment = 300;
constexpr int segments_in_a_limit = 10;

bool is_recording(const fs::path& file, bool is_strict) {
  std::error_code ignored;
  return !fs::is_symlink(file, ignored) &&
         media::provenance_of(file, is_strict) == media::Provenance::recording;
}

}  // namespace

std::shared_ptr<Retention> Retention::of(const fs::path& folder, const PipelineOptions& options,
                                         Layout layout) {
  if (!(options.keep_size > 0 || options.keep_for > 0)) return nullptr;
  static std::mutex mutex;
  static std::map<std::tuple<fs::path, std::int64_t, double, bool>, std::weak_ptr<Retention>> in_use;
  const fs::path place = behind_links(folder) / "";
  const std::lock_guard lock(mutex);
  std::erase_if(in_use, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<Retention>& known =
      in_use[{place, options.keep_size, options.keep_for, layout.has_subfolders}];
  std::shared_ptr<Retention> shared = known.lock();
  if (!shared)
    known = shared = std::make_shared<Retention>(folder, options.keep_size, options.keep_for, layout);
  return shared;
}

Retention::Retention(fs::path folder, std::int64_t most_bytes, double most_seconds, Layout layout)
    : folder_(std::move(folder)), most_bytes_(most_bytes), most_seconds_(most_seconds), layout_(layout) {}

/// Within the folder, however a sink spells that.
std::string Retention::name_of(const fs::path& file) const {
  return layout_.has_subfolders ? file.parent_path().filename() / file.filename() : file.filename();
}

void Retention::forget(const std::string& name) {
  const auto entry = entries_.extract(name);
  if (!entry) return;
  bytes_ -= entry.mapped().bytes;
  by_age_.erase({entry.mapped().modified, entry.key()});
}

void Retention::note(const fs::path& file, bool is_open) {
  const std::lock_guard lock(mutex_);
  count(name_of(file), is_open);
}

void Retention::count(const std::string& name, bool is_open) {
  const fs::path file = folder_ / name;
  forget(name);
  unseen_.erase(name);
  open_.erase(name);
  std::error_code error;
  const auto bytes = static_cast<std::int64_t>(fs::file_size(file, error));
  if (error) return;
  const Entry& entry = entries_[name] = {fs::last_write_time(file, error), bytes};
  bytes_ += bytes;
  if (is_open) open_.insert(name);
  if (!is_open) by_age_.emplace(entry.modified, name);
}

/// Returns whether the folder has been looked through at least once.
bool Retention::scan() {
  const fs::recursive_directory_iterator end;
  std::error_code error;
  if (scanning_ == end) {
    if (Clock::now() < next_scan_) return true;
    scanning_ =
        fs::recursive_directory_iterator(folder_, fs::directory_options::skip_permission_denied, error);
    for (const auto& [name, entry] : entries_) unseen_.insert(name);
  }
  const Clock::time_point deadline = Clock::now() + time_slice;
  for (; !error && scanning_ != end; scanning_.increment(error)) {
    if (Clock::now() > deadline) return has_scanned_;
    if (scanning_.depth() < (layout_.has_subfolders ? 1 : 0)) continue;
    scanning_.disable_recursion_pending();
    const std::string name = name_of(scanning_->path());
    if (entries_.contains(name) || is_recording(scanning_->path(), false)) count(name, open_.contains(name));
  }
  scanning_ = end;
  for (const std::string& name : std::exchange(unseen_, {})) forget(name);
  next_scan_ = Clock::now() + scan_interval;
  return has_scanned_ = true;
}

void Retention::enforce() {
  const std::lock_guard lock(mutex_);
  if (!scan()) return;
  const Clock::time_point deadline = Clock::now() + time_slice;
  while (!by_age_.empty() && Clock::now() < deadline) {
    const auto [modified, name] = *by_age_.begin();
    const double age = std::chrono::duration<double>(fs::file_time_type::clock::now() - modified).count();
    if (!(most_bytes_ > 0 && bytes_ > most_bytes_) && !(most_seconds_ > 0 && age > most_seconds_)) return;
    const fs::path file = folder_ / name;
    std::error_code error;
    if (fs::last_write_time(file, error) != modified) {  // Another run is still writing it, or it has gone.
      count(name, false);
      continue;
    }
    forget(name);
    if (is_recording(file, true) && fs::remove(file, error) && layout_.companion != nullptr)
      fs::remove(layout_.companion(file), error);
    if (error && !std::exchange(has_warned_, true))
      log::warning("{}: cannot delete it: {}; check its permissions", file.string(), error.message());
  }
}

bool Retention::ends_segment(const fs::path& video, double seconds) const {
  const double longest = most_seconds_ > 0 ? most_seconds_ / segments_in_a_limit : longest_segment;
  if (seconds >= std::clamp(longest, 1.0, longest_segment)) return true;
  const std::lock_guard lock(mutex_);
  const auto entry = entries_.find(name_of(video));
  const std::int64_t share = most_bytes_ / segments_in_a_limit / std::max<std::int64_t>(std::ssize(open_), 1);
  return most_bytes_ > 0 && seconds >= 1 && entry != entries_.end() && entry->second.bytes >= share;
}

}  // namespace inferry::pipeline
