#include "analytics/counting/totals.h"

#include <fcntl.h>

#include <condition_variable>
#include <thread>
#include <utility>

#include "core/error.h"
#include "core/log.h"
#include "io/state_folder.h"
#include "pipeline/outputs/json.h"
#include "pipeline/stages/location.h"

namespace inferry::pipeline {

/// The source that counts into a file. One that takes over from it has the same place in the run.
struct TotalsUser {
  const PipelineOptions* run;
  std::string name;
  std::size_t place;
};

/// Each change is written at once, by a thread that lives until the file is up to date.
class TotalsFile : public std::enable_shared_from_this<TotalsFile> {
 public:
  /// Without a `path`, the totals are in memory only.
  explicit TotalsFile(fs::path path = {}, std::string source = {})
      : path_(std::move(path)), source_(std::move(source)) {}

  /// A reload replaces a source's analytics, which go on from what the old ones have counted.
  void take_over(const Counts& counts) {
    SourceStats shown;
    counts.copy_to(shown);
    for (const auto& [name, line] : shown.lines) {
      totals_[{"lines", name, "in"}] = line.in;
      totals_[{"lines", name, "out"}] = line.out;
    }
    for (const auto& [name, zone] : shown.zones) totals_[{"zones", name, "entered"}] = zone.entered;
  }

  /// There is one for each file, so that a source that comes back never reads what is out of date.
  static std::shared_ptr<TotalsFile> open(const fs::path& path, const std::string& source) {
    static auto& mutex = *new std::mutex;
    static auto& opened = *new std::map<fs::path, std::weak_ptr<TotalsFile>>;
    const std::lock_guard lock(mutex);
    std::erase_if(opened, [](const auto& entry) { return entry.second.expired(); });
    if (auto known = opened[path].lock()) return known;
    auto made = std::make_shared<TotalsFile>(path, source);
    made->load();
    opened[path] = made;
    return made;
  }

  /// For as long as the answer is held, a namesake in the same run is refused.
  std::shared_ptr<const TotalsUser> claim(const TotalsUser& wanted) {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<const TotalsUser> user = user_.lock();
    if (!user || user->run != wanted.run || user->name != wanted.name)
      user_ = user = std::make_shared<const TotalsUser>(wanted);
    if (user->place != wanted.place)
      fail_usage("two live sources have this name, so their counts would be mixed; give each its own `name`");
    return user;
  }

  std::int64_t get(const Totals::Key& key) {
    const std::lock_guard lock(mutex_);
    const auto found = totals_.find(key);
    return found == totals_.end() ? 0 : found->second;
  }

  void add_one(const Totals::Key& key) {
    const std::lock_guard lock(mutex_);
    ++totals_[key];
    if (!path_.empty()) start_saving();
  }

  void flush() {
    constexpr double between_attempts = 5;
    std::unique_lock lock(mutex_);
    if (has_failed_ && seconds_since(changed_) > between_attempts) start_saving();
    idle_.wait_until(lock, changed_ + std::chrono::seconds(1), [&] { return !is_saving_; });
  }

 private:
  /// A camera must not stay off for the sake of its totals, and they must not be lost to a passing fault.
  void load() {
    std::error_code error;
    if (fs::status(path_, error).type() == fs::file_type::not_found) return;
    try {
      parse(File(path_, O_RDONLY).read(std::size_t{16} << 20U));
    } catch (const Error& failure) {
      log::warning("{}: its totals start at 0, and are not kept: {}", source_, failure.what());
      path_.clear();
    } catch (const Json::exception&) {
      totals_.clear();
      const fs::path aside = path_.string() + ".damaged";
      fs::rename(path_, aside, error);
      log::warning("{}: its totals start at 0, for their file is damaged; that is now {}", source_,
                   (error ? path_ : aside).string());
      if (error) path_.clear();
    }
  }

  void parse(const std::string& text) {
    using Section = std::map<std::string, std::map<std::string, std::int64_t>>;
    const auto json = nlohmann::json::parse(text);
    for (const std::string section : {"lines", "zones"}) {
      for (const auto& [name, numbers] : json.at(section).get<Section>()) {
        for (const auto& [key, total] : numbers)
          totals_[{section, name, key}] = std::clamp<std::int64_t>(total, 0, std::int64_t{1} << 53U);
      }
    }
  }

  void start_saving() {
    changed_ = Clock::now();
    is_stale_ = true;
    if (is_saving_) return;
    std::thread([self = shared_from_this()] { self->save(); }).detach();
    is_saving_ = true;
  }

  void save() {
    std::unique_lock lock(mutex_);
    while (std::exchange(is_stale_, false)) {
      const std::map<Totals::Key, std::int64_t> totals = totals_;
      const bool had_failed = has_failed_;
      lock.unlock();
      const bool has_worked = write(totals, had_failed);
      lock.lock();
      has_failed_ = !has_worked;
    }
    is_saving_ = false;
    idle_.notify_all();
  }

  bool write(const std::map<Totals::Key, std::int64_t>& totals, bool is_quiet) const {
    try {
      Json json{{"version", 1}, {"source", source_}, {"lines", Json::object()}, {"zones", Json::object()}};
      for (const auto& [key, total] : totals) json[key[0]][key[1]][key[2]] = total;
      write_file(path_, json_line(std::move(json)) + "\n");
      return true;
    } catch (const std::exception& error) {
      if (!is_quiet)
        log::warning("{}: its totals are not saved: {} (inferry keeps trying)", source_, error.what());
      return false;
    }
  }

  fs::path path_;
  const std::string source_;
  std::mutex mutex_;
  std::condition_variable idle_;
  std::map<Totals::Key, std::int64_t> totals_;
  std::weak_ptr<const TotalsUser> user_;
  Clock::time_point changed_{};
  bool is_stale_ = false;
  bool is_saving_ = false;
  bool has_failed_ = false;
};

Totals::Totals(const AnalyticContext& context)
    : stream_(context.stream), file_(std::make_shared<TotalsFile>()) {
  if (stream_ == nullptr) return;
  if (context.run == nullptr || !stream_->is_live()) {
    file_->take_over(stream_->counts);
    return;
  }
  const fs::path folder = context.run->totals.empty() ? totals_folder() : context.run->totals;
  if (folder.empty())
    fail_usage("there is no home folder to keep its totals in; name a folder with --totals");
  if (is_there(folder) && !is_folder(folder))
    fail_usage("totals: {} is no folder; name one, which gets a file for each source", folder.string());
  // Files in different folders often have the same name.
  const bool is_path = context.options.name.empty() && is_file(stream_->plan.file);
  const std::string source =
      is_path ? fs::absolute(stream_->plan.file).lexically_normal().string() : stream_->name();
  file_ = TotalsFile::open(fs::absolute(folder).lexically_normal() / (digest_of(source) + ".json"), source);
  user_ = file_->claim({context.run, stream_->name(), stream_->place});
  is_kept_ = true;
}

TotalsFile& Totals::file() {
  // A camera's address may turn out to hold a recording, which is counted from 0.
  if (is_kept_ && !stream_->is_live()) {
    is_kept_ = false;
    file_ = std::make_shared<TotalsFile>();
  }
  return *file_;
}

std::int64_t Totals::get(const Key& key) { return file().get(key); }
void Totals::add_one(const Key& key) { file().add_one(key); }
void Totals::flush() { file().flush(); }

}  // namespace inferry::pipeline
