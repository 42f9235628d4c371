// A classifier's pictures, in one folder for each class.
#include <algorithm>
#include <set>

#include "cli/evaluation/subset.h"
#include "inferry/error.h"

namespace inferry::cli {
namespace {

/// By their folder's name. The folders beside a named file's are there too, since their order may number
/// them.
std::map<std::string, std::vector<fs::path>> pictures_by_folder(const Pictures& pictures) {
  std::map<std::string, std::vector<fs::path>> by_folder;
  for (const fs::path& root : pictures.folders) {
    const std::vector<fs::path> folders = folders_in(root);
    if (folders.empty())
      throw Error(root.string() + ": it has no folders; a classifier's pictures go into one for each class");
    for (const fs::path& folder : folders)
      std::ranges::move(pictures_in(folder), std::back_inserter(by_folder[folder.filename()]));
  }
  std::set<fs::path> roots;
  for (const fs::path& file : pictures.files) {
    const fs::path folder = full_path(file).parent_path();
    by_folder[folder.filename()].push_back(file);
    roots.insert(folder.parent_path());
  }
  for (const fs::path& root : roots) {
    for (const fs::path& folder : folders_in(root)) by_folder[folder.filename()];
  }
  return by_folder;
}

}  // namespace

Dataset read_class_folders(const DatasetRequest& request) {
  const auto by_folder = pictures_by_folder(request.pictures);
  std::vector<Category> categories;
  std::vector<std::optional<int>> classes;
  for (const auto& [name, files] : by_folder) {
    categories.push_back({name, !files.empty()});
    if (!name.empty() && name.size() < 7 && name.find_first_not_of("0123456789") == std::string::npos &&
        std::ranges::count(request.labels, name) == 0)
      classes.emplace_back(std::stoi(name));
  }
  if (classes.size() < categories.size()) classes = match_classes(categories, request, request.pictures.name);

  Dataset dataset;
  for (std::size_t i = 0; i < categories.size(); ++i) {
    if (classes[i]) dataset.names[*classes[i]] = categories[i].name;
    std::int64_t rank = 0;
    for (const fs::path& picture : by_folder.at(categories[i].name)) {
      Sample& sample = dataset.samples[picture] = {rank++};
      if (classes[i]) sample.truths[*classes[i]].emplace_back();
    }
  }
  return dataset;
}

}  // namespace inferry::cli
