#include "pipeline/sinks/claims.h"

#include <algorithm>
#include <vector>

#include "core/error.h"
#include "media/content.h"

namespace inferry::pipeline {
namespace {

/// That of its name, and for a link that of its target too.
std::vector<fs::path> folders_of(const fs::path& file) {
  std::vector<fs::path> folders{file.has_parent_path() ? file.parent_path() : "."};
  if (std::error_code ignored; fs::is_symlink(file, ignored))
    folders.push_back(behind_links(file).parent_path());
  return folders;
}

}  // namespace

Claims::Place::Place(const fs::path& file) : path(behind_links(file)), id(id_of(path)) {}

bool Claims::Places::contains(const Place& place) const {
  return paths.contains(place.path.native()) || (place.id && ids.contains(*place.id));
}

void Claims::Places::insert(const Place& place) {
  paths.insert(place.path.native());
  if (place.id) ids.insert(*place.id);
}

bool Claims::is_input(const Place& place) const { return inputs_.contains(place) || was_read(place.path); }

void Claims::add_input(const fs::path& file) {
  if (const std::optional<FileId> id = id_of(file)) {
    inputs_.ids.insert(*id);  // That is far cheaper than its path, and inputs are many.
  } else {
    inputs_.insert(Place(file));
  }
  if (!media::has_image_extension(file) && !media::has_video_extension(file)) return;
  for (const fs::path& folder : folders_of(file)) media_folders_.insert(folder.native());
}

void Claims::add_listed_input(const fs::path& file) {
  for (const fs::path& folder : folders_of(file)) {
    if (const std::optional<FileId> id = id_of(folder)) listed_folders_.insert(*id);
  }
}

void Claims::check_folder(const fs::path& folder) const {
  const std::optional<FileId> id = Place(folder).id;
  if (id &&
      std::ranges::any_of(media_folders_, [&](const std::string& other) { return id_of(other) == id; })) {
    fail_usage("{}: it holds inputs of this run, which would be overwritten; write to another folder",
               folder.string());
  }
}

void Claims::name(const fs::path& file) {
  const Place place(file);
  if (is_input(place))
    fail_usage("{}: it is an input of this run, and would be overwritten; write elsewhere", file.string());
  if (named_.contains(place))
    fail_usage("{}: it is named twice as an output; give each output a file of its own", file.string());
  named_.insert(place);
}

void Claims::claim(const fs::path& file) {
  name(file);
  outputs_.insert(Place(file));
}

fs::path Claims::claim_numbered(const fs::path& file) {
  fs::path candidate = file;
  Place place(candidate);
  while (outputs_.contains(place) || is_input(place)) {
    const int number = ++last_number_.try_emplace(file.native(), 1).first->second;
    candidate.replace_filename(
        fmt::format("{}-{}{}", file.stem().string(), number, file.extension().string()));
    place = Place(candidate);
  }
  if (place.id && listed_folders_.contains(id_of(place.path.parent_path()).value_or(FileId{}))) {
    fail_usage("{}: it lies among the listed inputs, and would be overwritten; write to another folder",
               candidate.string());
  }
  outputs_.insert(place);
  return candidate;
}

}  // namespace inferry::pipeline
