#include "pipeline/outputs/output_guard.h"

#include <fcntl.h>

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "media/content.h"
#include "media/npy.h"
#include "media/provenance.h"

namespace inferry::pipeline {

bool names_a_folder(const std::string& output) { return output.ends_with('/') || is_folder(output); }

bool is_pipe_or_device(const fs::path& output) {
  std::error_code ignored;
  return fs::is_other(output, ignored);
}

bool is_empty_file(const fs::path& file) {
  std::error_code ignored;
  return fs::file_size(file, ignored) == 0;
}

bool is_inherited(const fs::path& output) { return output == "-" || descriptor_named(output); }

void refuse_to_replace(const fs::path& file) {
  fail_usage(
      "{}: it would be overwritten, and is no result that inferry could make again; write elsewhere, or add "
      "--overwrite",
      file.string());
}

OutputGuard::Place::Place(const fs::path& file) : path(behind_links(file)), id(id_of(path)) {}

OutputGuard::Place OutputGuard::Place::in_lower_case() const {
  Place place = *this;
  place.path.replace_filename(lower(path.filename().native()));
  return place;
}

bool OutputGuard::Places::contains(const Place& place) const {
  return paths.contains(place.path.native()) || (place.id && ids.contains(*place.id));
}

void OutputGuard::Places::insert(const Place& place) {
  paths.insert(place.path.native());
  if (place.id) ids.insert(*place.id);
}

bool OutputGuard::is_input(const Place& place) const {
  return inputs_.contains(place) || was_read(place.path);
}

void OutputGuard::add_input(const fs::path& file) {
  if (const std::optional<FileId> id = id_of(file)) {
    inputs_.ids.insert(*id);  // That is far cheaper than its path, and inputs are many.
  } else {
    inputs_.insert(Place(file));
  }
  if (!media::has_image_extension(file) && !media::has_video_extension(file)) return;
  media_folders_.insert(file.has_parent_path() ? file.parent_path().native() : ".");
  if (std::error_code ignored; fs::is_symlink(file, ignored))
    media_folders_.insert(behind_links(file).parent_path().native());
}

void OutputGuard::add_late_input(const fs::path& file) {
  const std::lock_guard lock(mutex_);
  const Place place(file);
  if (named_.contains(place) || outputs_.contains(place.in_lower_case()))
    fail_usage("{}: it is an output of this run, and cannot be a source of it too; read it in another run",
               file.string());
  add_input(file);
}

void OutputGuard::add_gallery(const fs::path& folder) {
  const auto add = [&](const fs::path& path) {
    if (const std::optional<FileId> id = id_of(path); id && is_folder(path)) galleries_.emplace(*id, folder);
  };
  add(folder);
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error))
    add(entry->path());
}

void OutputGuard::keep_out_of_galleries(const fs::path& output) const {
  if (galleries_.empty()) return;
  for (fs::path above = behind_links(output); above.has_relative_path(); above = above.parent_path()) {
    const std::optional<FileId> id = id_of(above);
    if (!id || !galleries_.contains(*id)) continue;
    fail_usage(
        "{}: it lies in the gallery {}, which would take the results for its photos at the next run; write "
        "elsewhere",
        output.string(), galleries_.at(*id).string());
  }
}

void OutputGuard::check_folder(const fs::path& folder) const {
  const std::optional<FileId> id = Place(folder).id;
  if (id &&
      std::ranges::any_of(media_folders_, [&](const std::string& other) { return id_of(other) == id; })) {
    fail_usage("{}: it holds inputs of this run, which would be overwritten; write to another folder",
               folder.string());
  }
  keep_out_of_galleries(folder);
}

void OutputGuard::check_file(const fs::path& file) const {
  if (is_input(Place(file)))
    fail_usage("{}: it is an input of this run, and would be overwritten; write elsewhere", file.string());
  if (media::has_image_extension(file)) keep_out_of_galleries(file);
}

void OutputGuard::name(const fs::path& file) {
  check_file(file);
  const Place place(file);
  if (named_.contains(place))
    fail_usage("{}: it is named twice as an output; give each output a file of its own", file.string());
  named_.insert(place);
  if (is_empty_file(file)) empty_.insert(place.path);
}

void OutputGuard::claim(const fs::path& file) {
  name(file);
  outputs_.insert(Place(file).in_lower_case());
}

bool OutputGuard::may_replace(const fs::path& file) const {
  return overwrite_ || !is_file(file) || is_empty_file(file) ||
         media::provenance_of(file) == media::Provenance::result ||
         media::provenance_of_npy(file) == media::Provenance::result;
}

void OutputGuard::check_files_in_the_way() const {
  for (const fs::path& file : replaced_) {
    if (!may_replace(file)) refuse_to_replace(file);
  }
}

bool OutputGuard::is_new(const fs::path& file, const Place& place, Taking taking) {
  if (outputs_.contains(place.in_lower_case()) || is_input(place)) return false;
  if (place.id) return empty_.erase(place.path) > 0 || (named_.contains(place) && !is_file(file));
  if (taking != Taking::create) return true;
  create_folders(place.path.parent_path());
  try {
    const File reserved(place.path, O_WRONLY | O_CREAT | O_EXCL);
    return true;
  } catch (const Error&) {
    if (id_of(file)) return false;
    throw;
  }
}

bool OutputGuard::is_free(const fs::path& file, const Place& place) {
  if (outputs_.contains(place.in_lower_case()) || is_input(place)) return false;
  if (!may_replace(file)) {
    if (!std::exchange(has_told_of_kept_, true)) {
      log::warning(
          "{}: it is no earlier result, so it is kept, as others like it are; results go to numbered files "
          "beside them, unless you add --overwrite",
          file.string());
    }
    return false;
  }
  if (!expects_more_inputs_ || !is_file(place.path)) return true;
  if (named_.contains(place)) {
    fail_usage("{}: it would be overwritten, and a piped list may yet name it; delete it, or write elsewhere",
               file.string());
  }
  if (!std::exchange(has_warned_, true)) {
    log::warning("{}: a piped list may yet name it, so it is kept; results go to numbered files beside it",
                 file.string());
  }
  return false;
}

fs::path OutputGuard::claim_numbered(const fs::path& file, Taking taking) {
  // The tree of a recursive source may lead there from a folder above.
  if (media::has_image_extension(file)) keep_out_of_galleries(file);
  const std::lock_guard lock(mutex_);
  fs::path candidate = file;
  Place place(candidate);
  const auto last = last_number_.find(file.native());
  int number = last == last_number_.end() ? 1 : last->second;
  while (!(taking == Taking::replace ? is_free(candidate, place) : is_new(candidate, place, taking))) {
    candidate.replace_filename(
        fmt::format("{}-{}{}", file.stem().string(), ++number, file.extension().string()));
    place = Place(candidate);
  }
  // A new file speaks for itself, so months of them need not be remembered.
  if (taking == Taking::replace) outputs_.insert(place.in_lower_case());
  if (number > 2 || (number > 1 && taking == Taking::replace))
    last_number_[file.native()] = number - (taking == Taking::replace ? 0 : 1);
  return candidate;
}

}  // namespace inferry::pipeline
