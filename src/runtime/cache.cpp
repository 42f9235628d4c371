#include "runtime/cache.h"

#include <unistd.h>

#include <algorithm>

#include "core/digest.h"
#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "io/files.h"

namespace inferry::runtime::cache {
namespace {

fs::path folder() { return cache_folder() / "compiled"; }
fs::path path_of(const std::string& key) { return folder() / (key + ".entry"); }

/// It follows an entry's bytes, so that they are read and written without a copy.
std::string seal_of(const std::string& key, std::string_view bytes) {
  return digest_of(key + digest_of(bytes));
}

double limit_in_bytes() {
  constexpr double usual_megabytes = 2000;
  return 1e6 * parse_number<double>(environment("INFERRY_CACHE_MB").value_or("")).value_or(usual_megabytes);
}

void make_room() {
  struct Entry {
    fs::file_time_type used;
    double size;
    fs::path path;
  };
  std::vector<Entry> entries;
  std::error_code error;
  const auto an_hour_ago = fs::file_time_type::clock::now() - std::chrono::hours(1);
  for (fs::directory_iterator file(folder(), error), end; file != end; file.increment(error)) {
    const Entry entry{file->last_write_time(error), static_cast<double>(file->file_size(error)),
                      file->path()};
    if (error) continue;  // Another process has just removed it.
    if (entry.path.extension() == ".entry" || entry.path.extension() == ".zip") entries.push_back(entry);
    if (entry.path.extension() == ".part" && entry.used < an_hour_ago)
      fs::remove(entry.path, error);  // Its writer was killed.
  }
  std::ranges::sort(entries, std::greater{}, &Entry::used);
  double room = limit_in_bytes();
  for (const Entry& entry : entries) {
    room -= entry.size;
    if (room < 0) fs::remove(entry.path, error);
  }
}

}  // namespace

std::optional<std::string> load(const std::string& key) {
  std::error_code ignored;
  fs::path path;
  try {
    path = path_of(key);
    if (!is_file(path) || !(limit_in_bytes() > 0)) return std::nullopt;
    std::string bytes = read_file(path);
    const std::string seal = bytes.substr(bytes.size() - std::min(bytes.size(), digest_of("").size()));
    bytes.resize(bytes.size() - seal.size());
    if (seal != seal_of(key, bytes)) fail("it is truncated or damaged");
    fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
    return bytes;
  } catch (const std::exception& error) {  // It may even be too large for the memory.
    log::debug("the cache's entry {} is of no use: {}", key, error.what());
    fs::remove(path, ignored);
    return std::nullopt;
  }
}

bool is_writable() {
  try {
    if (!(limit_in_bytes() > 0)) return false;
    create_folders(folder());
    return access(folder().c_str(), W_OK) == 0;
  } catch (const Error& error) {
    log::debug("nothing is cached: {}", error.what());
    return false;
  }
}

void store(const std::string& key, std::string_view bytes) {
  try {
    if (!is_writable() || static_cast<double>(bytes.size()) > limit_in_bytes()) return;
    // A link or a pipe in the entry's place would be written through.
    const fs::path path = path_of(key);
    if (std::error_code ignored; !fs::is_regular_file(fs::symlink_status(path, ignored)))
      fs::remove_all(path, ignored);
    AtomicFile file(path);
    file.write(bytes);
    file.write(seal_of(key, bytes));
    file.commit();
    make_room();
  } catch (const Error& error) {
    log::debug("it is not cached: {}", error.what());
  }
}

}  // namespace inferry::runtime::cache
