// From folders, globs and list files to the files that they stand for, in sorted or listed order.
#pragma once

#include "pipeline/sources/source.h"

namespace inferry::pipeline {

/// The files directly in a folder that the models could take. Throws if there are none.
std::vector<fs::path> files_in_folder(const fs::path& folder, const Appetite& appetite);

bool is_glob(const fs::path& path);

/// `**` stands for any depth of folders. Throws if nothing matches.
std::vector<fs::path> files_matching(const fs::path& pattern);

bool is_list_file(const fs::path& path);

/// A relative line counts from the list's folder, or else from the working folder. Throws if there is none.
std::vector<fs::path> files_in_list(const fs::path& list);

/// The path in a list's line, without quotes; empty for a comment.
std::string listed_path(std::string_view line);

}  // namespace inferry::pipeline
