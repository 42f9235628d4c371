#include "sinks/media_files/media_names.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <random>

#include "core/error.h"
#include "pipeline/outputs/json.h"
#include "sinks/common/slugs.h"

namespace inferry::pipeline {
namespace {

/// A name from a source or a model, as a harmless part of a file's name.
std::string file_part(std::string name, std::size_t longest = 100) {
  std::ranges::replace_if(
      name, [](unsigned char c) { return c < ' ' || c == '/' || c == ':'; }, '_');
  if (name.empty() || name == "-" || name.starts_with('.')) name.insert(0, "source");
  std::size_t length = std::min(name.size(), longest);
  while (length < name.size() && (name[length] & 0xC0) == 0x80) --length;  // Not within a character.
  return name.substr(0, length);
}

/// In UTC, which has no hour twice.
std::string stamp_of(double clock) {
  return fmt::format("-{:%Y%m%dT%H%M%SZ}", fmt::gmtime(static_cast<std::time_t>(clock)));
}

/// Where the result's file lies within a tree that is read as a whole.
fs::path subfolder_of(const Result& result, const StreamInfo& stream) {
  const fs::path folder =
      (stream.plan.file.empty() ? fs::path(result.source) : stream.plan.file).parent_path();
  for (const fs::path& tree : stream.plan.trees) {
    fs::path within = folder.lexically_relative(tree);
    if (!within.empty() && within != "." && std::ranges::count(within, "..") == 0) return within;
  }
  return {};
}

}  // namespace

void check_output_folder(const fs::path& folder, std::string_view content) {
  const fs::path name = folder.has_filename() ? folder : folder.parent_path();
  if (is_there(name) && !is_folder(name))
    fail_usage("{}: it is no folder; name one for the {}", name.string(), content);
}

void prepare_folder(const fs::path& folder, const Liveness& liveness) {
  try {
    if (!folder.empty()) create_folders(folder);
  } catch (const DiskError&) {
    if (!liveness.is_live()) throw;
  }
}

MediaNames::MediaNames(const std::string& path, OutputGuard& guard, const Streams& streams,
                       bool stamps_videos)
    : path_(path),
      is_folder_(names_a_folder(path)),
      stamps_videos_(stamps_videos),
      has_several_sources_(streams.size() > 1),
      guard_(guard) {
  if (std::ranges::any_of(streams, &StreamInfo::is_camera)) camera_names_ = slugs_of(streams);
}

std::string MediaNames::stem_of(const Result& result, const StreamInfo& stream) const {
  const auto known = camera_names_.find(&stream);
  const std::string stem = stream.is_camera()
                               ? (known != camera_names_.end() ? known->second : slug_of(stream.name()))
                               : file_part(fs::path(result.source).stem().string());
  return result.model.empty() ? stem : stem + "-" + file_part(result.model);
}

std::string MediaNames::picture_extension(const Result& result, bool is_event) const {
  if (!is_folder_) return path_.extension();
  return !is_event && extension_of(result.source) == ".png" ? ".png" : ".jpg";
}

fs::path MediaNames::wanted(const Result& result, const StreamInfo& stream, const std::string& detail,
                            const std::string& extension) const {
  const std::string name = stem_of(result, stream) + detail + extension;
  if (is_folder_) return path_ / (stream.is_live() ? fs::path() : subfolder_of(result, stream)) / name;
  // Numbers would go to the cameras in whatever order they answer.
  const bool names_source =
      (stream.is_camera() && (has_several_sources_ || !camera_names_.contains(&stream))) ||
      (stream.is_live() && !detail.empty());
  return names_source ? path_.parent_path() / (path_.stem().string() + "-" + name) : path_;
}

fs::path MediaNames::for_picture(const Result& result, const StreamInfo& stream) {
  return guard_.claim_numbered(
      wanted(result, stream, "", picture_extension(result, false)),
      stream.is_live() ? OutputGuard::Taking::new_name : OutputGuard::Taking::replace);
}

fs::path MediaNames::for_video(const Result& result, const StreamInfo& stream) {
  const std::string stamp = stamps_videos_ && result.clock ? stamp_of(*result.clock) : "";
  return guard_.claim_numbered(
      wanted(result, stream, stamp, is_folder_ ? ".mp4" : path_.extension().string()),
      stream.is_live() ? OutputGuard::Taking::create : OutputGuard::Taking::replace);
}

fs::path MediaNames::for_array(const Result& result, const StreamInfo& stream, bool is_still,
                               const std::string& object) {
  std::string detail = is_folder_ && !is_still ? fmt::format("-{:06}", result.frame) : "";
  if (is_folder_ && !object.empty()) detail += file_part(object);
  return guard_.claim_numbered(wanted(result, stream, detail, ".npy"), stream.is_live()
                                                                           ? OutputGuard::Taking::new_name
                                                                           : OutputGuard::Taking::replace);
}

fs::path MediaNames::for_clip(const Result& result, const StreamInfo& stream, bool in_live_run) {
  const Result all_models{.source = result.source};
  std::string detail = result.clock ? stamp_of(*result.clock) : fmt::format("-{:06}", result.frame);
  if (in_live_run) detail += fmt::format("-{:08x}", std::random_device()());
  const fs::path file = wanted(all_models, stream, detail, ".mp4");
  return in_live_run ? file : guard_.claim_numbered(file, OutputGuard::Taking::replace);
}

fs::path MediaNames::for_clean_picture(const Result& result, const Origin& origin, const std::string& detail,
                                       const std::optional<std::string>& label) {
  const std::string moment = (result.clock ? stamp_of(*result.clock) : "") +
                             (origin.still ? "" : fmt::format("-{:06}", result.frame));
  fs::path file = wanted(result, origin.stream, moment + detail, picture_extension(result, !origin.still));
  if (label) file = path_ / file_part(*label) / file.filename();
  return guard_.claim_numbered(
      file, origin.stream.is_live() ? OutputGuard::Taking::new_name : OutputGuard::Taking::replace);
}

fs::path MediaNames::for_event(const Event& event, const StreamInfo& stream) {
  const Result& result = event.result;
  std::string detail = result.clock ? stamp_of(*result.clock) : "";
  if (!result.detections.empty()) {
    const Detection& object = result.detections[0];
    detail += fmt::format("-{}-{}", file_part(slug_of(object.label), 40), object.track.value_or(0));
  }
  if (const std::string& place = event.line.empty() ? event.zone : event.line; !place.empty())
    detail += fmt::format("-{}-{}", name_of(event.kind), file_part(slug_of(place), 30));
  return guard_.claim_numbered(wanted(result, stream, detail, picture_extension(result, true)),
                               OutputGuard::Taking::new_name);
}

}  // namespace inferry::pipeline
