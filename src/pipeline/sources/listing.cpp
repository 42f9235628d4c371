#include "pipeline/sources/listing.h"

#include <fnmatch.h>

#include <algorithm>

#include "core/error.h"
#include "core/text.h"
#include "media/content.h"
#include "media/url.h"

namespace inferry::pipeline {
namespace {

bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

/// Sorted, and without hidden ones, such as the "._name.jpg" that macOS leaves on other disks.
std::vector<fs::path> entries_of(const fs::path& folder, std::error_code& error) {
  std::vector<fs::path> entries;
  for (fs::directory_iterator entry(folder.empty() ? "." : folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const fs::path name = entry->path().filename();
    if (!name.native().starts_with('.')) entries.push_back(folder / name);
  }
  std::ranges::sort(entries);
  return entries;
}

/// Each of `found`, extended by what matches one component of a pattern.
std::vector<fs::path> extend(std::vector<fs::path> found, const fs::path& component) {
  std::vector<fs::path> longer;
  std::error_code ignored;
  for (std::size_t i = 0; i < found.size(); ++i) {
    const fs::path base = found[i];
    if (is_there(base / component)) {  // Brackets in a real name are no pattern.
      longer.push_back(base / component);
      continue;
    }
    if (component == "**") longer.push_back(base);
    for (const fs::path& entry : entries_of(base, ignored)) {
      if (component != "**") {
        if (fnmatch(component.c_str(), entry.filename().c_str(), 0) == 0) longer.push_back(entry);
      } else if (is_folder(entry) && !fs::is_symlink(entry, ignored)) {
        found.push_back(entry);
      }
    }
  }
  return longer;
}

}  // namespace

std::vector<fs::path> files_in_folder(const fs::path& folder, const Appetite& appetite) {
  std::error_code error;
  const std::vector<fs::path> entries = entries_of(folder, error);
  if (error) fail_on_file(folder, "list", error.value());
  const auto is_wanted = [&](const fs::path& file) {
    if (appetite.text) return extension_of(file) == ".txt";
    return appetite.audio ? media::has_audio_extension(file)
                          : media::has_image_extension(file) || media::has_video_extension(file);
  };
  // Beside pictures, .npy files are labels or depth maps, not inputs.
  const bool has_wanted = std::ranges::any_of(entries, is_wanted);
  std::vector<fs::path> files;
  std::ranges::copy_if(entries, std::back_inserter(files), [&](const fs::path& file) {
    return (has_wanted ? is_wanted(file) : media::has_tensor_extension(file)) && !is_folder(file);
  });
  if (files.empty()) {
    fail("{}: the folder holds no {}; for the folders in it, use a quoted glob such as '{}'", folder.string(),
         appetite.text    ? ".txt files"
         : appetite.audio ? "sound files"
                          : "pictures, videos or tensors",
         (folder / "**" / "*.jpg").string());
  }
  return files;
}

bool is_glob(const fs::path& path) {
  return path.native().find_first_of("*?[") != std::string::npos && !is_there(path);
}

std::vector<fs::path> files_matching(const fs::path& pattern) {
  std::vector<fs::path> found{fs::path()};
  for (const fs::path& component : pattern.filename() == "**" ? pattern / "*" : pattern)
    found = extend(std::move(found), component);
  std::erase_if(found, is_folder);
  std::ranges::sort(found);
  found.erase(std::unique(found.begin(), found.end()), found.end());
  if (found.empty()) fail("{}: no file matches it; check the path and the pattern", pattern.string());
  return found;
}

bool is_list_file(const fs::path& path) {
  const std::string extension = extension_of(path);
  return extension == ".txt" || extension == ".lst" || extension == ".list";
}

std::string listed_path(std::string_view line) {
  line = trim(line);
  if (line.starts_with('#')) return {};
  if (line.size() >= 2 && line.front() == line.back() && (line.front() == '"' || line.front() == '\''))
    line = line.substr(1, line.size() - 2);
  return media::shown_form(line);  // A list cannot name hosts, and the error must not tell a password.
}

std::vector<fs::path> files_in_list(const fs::path& list) {
  const std::string text = read_text(list);
  std::vector<fs::path> files;
  for (const std::string& line : split(text, "\n")) {
    const fs::path path = listed_path(line);
    if (path.empty()) continue;
    const fs::path beside = list.parent_path() / path;
    files.push_back(!is_there(beside) && is_there(path) ? path : beside);
  }
  if (files.empty()) fail("{}: the list names no file; give one path a line", list.string());
  return files;
}

}  // namespace inferry::pipeline
