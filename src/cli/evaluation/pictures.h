// The pictures that a user names for an evaluation.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace inferry::cli {

namespace fs = std::filesystem;

struct Pictures {
  std::string name{};  ///< For messages.
  std::vector<fs::path> folders{};
  std::vector<fs::path> files{};  ///< Named one by one, or in a list. Each is there.
};

/// Each argument is a folder, a picture, or a list: `list:FILE`, `x.txt` or `x.lst`. None is given twice.
Pictures named_pictures(const std::vector<std::string>& arguments);

// These are sorted, and leave out what is hidden.
std::vector<fs::path> pictures_in(const fs::path& folder);
std::vector<fs::path> folders_in(const fs::path& folder);

/// Absolute, and without "." or "..". Links stay, since datasets are often folders of them.
inline fs::path full_path(const fs::path& path) { return fs::absolute(path).lexically_normal(); }

}  // namespace inferry::cli
