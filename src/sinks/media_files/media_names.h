#pragma once

#include "pipeline/stages/sink.h"

namespace inferry::pipeline {

/// Throws if something else than a folder has the name. `content` is what was to go there.
void check_output_folder(const fs::path& folder, std::string_view content);

/// Creates it, so that a wrong path shows at once. A live run starts on a full disk too.
void prepare_folder(const fs::path& folder, const Liveness& liveness);

/// Chooses the files of one sink for pictures, videos or arrays. What comes from files may take the place of
/// an earlier result. What comes from a live source, or shows an event, always gets a new name.
class MediaNames {
 public:
  /// With `stamps_videos`, a live source's videos have their time in their names.
  MediaNames(const std::string& path, OutputGuard& guard, const Streams& streams, bool stamps_videos);

  const fs::path& path() const { return path_; }
  bool is_folder() const { return is_folder_; }

  fs::path for_picture(const Result& result, const StreamInfo& stream);
  fs::path for_video(const Result& result, const StreamInfo& stream);
  /// In a folder, a frame of a video has its number in its name, and `object` ends it.
  fs::path for_array(const Result& result, const StreamInfo& stream, bool is_still,
                     const std::string& object);
  fs::path for_event(const Event& event, const StreamInfo& stream);

  /// In a live run it does not look at the disk, which may hang: a random part makes the name a new one.
  fs::path for_clip(const Result& result, const StreamInfo& stream, bool in_live_run);

  /// For a picture with nothing drawn on it, in a folder. `detail` ends its name. With a `label`, it lies in
  /// the subfolder of that name.
  fs::path for_clean_picture(const Result& result, const Origin& origin, const std::string& detail = {},
                             const std::optional<std::string>& label = {});

  /// A folder keeps a PNG a PNG, and has JPEGs of all else.
  std::string picture_extension(const Result& result, bool is_event) const;

 private:
  std::string stem_of(const Result& result, const StreamInfo& stream) const;
  fs::path wanted(const Result& result, const StreamInfo& stream, const std::string& detail,
                  const std::string& extension) const;

  const fs::path path_;
  const bool is_folder_;
  const bool stamps_videos_;
  const bool has_several_sources_;
  OutputGuard& guard_;
  std::map<const StreamInfo*, std::string> camera_names_;  // Of the streams of the start.
};

}  // namespace inferry::pipeline
