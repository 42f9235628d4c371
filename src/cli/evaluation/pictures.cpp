#include "cli/evaluation/pictures.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <set>

#include "cli/terminal/console.h"
#include "inferry/error.h"
#include "inferry/extensions.h"

namespace inferry::cli {
namespace {

std::string extension_of(const fs::path& file) {
  std::string extension = file.extension();
  std::ranges::transform(extension, extension.begin(), [](unsigned char c) { return std::tolower(c); });
  return extension;
}

bool is_named_as_picture(const fs::path& file) {
  return std::ranges::count(detail::picture_extensions, extension_of(file)) > 0;
}

fs::file_type type_at(const fs::path& path) {
  std::error_code ignored;
  return fs::status(path, ignored).type();
}

bool is_picture_file(const fs::path& path) {
  return is_named_as_picture(path) && type_at(path) == fs::file_type::regular;
}

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::error_code error;
  std::vector<fs::path> found;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (!entry.path().filename().native().starts_with('.')) found.push_back(entry.path());
  }
  if (error)
    throw Error(
        fmt::format("{}: cannot list it: {}; name the folder of pictures", folder.string(), error.message()));
  std::ranges::sort(found);
  return found;
}

/// A path is relative to the list, as in Ultralytics' val2017.txt, or else to the working folder.
std::vector<fs::path> pictures_listed_in(const fs::path& list) {
  std::ifstream lines(list);
  if (!lines) throw Error(list.string() + ": cannot open it; check the path");
  std::vector<fs::path> files;
  int number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    if (line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
    line.erase(line.find_last_not_of(" \t\r") + 1);
    line.erase(0, line.find_first_not_of(" \t"));
    const std::array<fs::path, 2> places{list.parent_path() / line, line};
    if (const auto* found = std::ranges::find_if(places, is_picture_file); found != places.end()) {
      files.push_back(*found);
    } else if (!line.empty() && !line.starts_with('#')) {
      throw Error(fmt::format("{}:{}: there is no such picture; give one path a line, relative to the list",
                              list.string(), number));
    }
  }
  if (files.empty()) throw Error(list.string() + ": the list names no picture; give one path a line");
  return files;
}

}  // namespace

Pictures named_pictures(const std::vector<std::string>& arguments) {
  Pictures pictures{arguments[0] + (arguments.size() > 1 ? " and the others" : "")};
  std::set<fs::path> seen;
  const auto add = [&](std::vector<fs::path>& kind, const fs::path& path) {
    if (seen.insert(full_path(path / "")).second) kind.push_back(path);
  };
  for (const std::string& argument : arguments) {
    const bool is_there = type_at(argument) != fs::file_type::not_found;
    const bool has_prefix = !is_there && argument.starts_with("list:");
    if (type_at(argument) == fs::file_type::directory) {
      add(pictures.folders, argument);
    } else if (has_prefix || extension_of(argument) == ".txt" || extension_of(argument) == ".lst") {
      for (const fs::path& file : pictures_listed_in(has_prefix ? argument.substr(5) : argument))
        add(pictures.files, file);
    } else if (is_picture_file(argument)) {
      add(pictures.files, argument);
    } else {
      throw Error(fmt::format("{}: {}; name folders, pictures or a list, and leave patterns to the shell",
                              argument, is_there ? "it is not named as a picture" : "there is no such file"));
    }
  }
  return pictures;
}

std::vector<fs::path> pictures_in(const fs::path& folder) {
  std::vector<fs::path> found = entries_of(folder);
  std::erase_if(found, [](const fs::path& path) { return !is_named_as_picture(path); });
  if (const std::size_t subfolders = folders_in(folder).size(); !found.empty() && subfolders > 0)
    print_note(fmt::format("{}: passing over its {} subfolders; name one to score its pictures",
                           folder.string(), subfolders));
  return found;
}

std::vector<fs::path> folders_in(const fs::path& folder) {
  std::vector<fs::path> found = entries_of(folder);
  std::erase_if(found, [](const fs::path& path) { return type_at(path) != fs::file_type::directory; });
  return found;
}

}  // namespace inferry::cli
