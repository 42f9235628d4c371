#pragma once

#include "sinks/media_files/media_names.h"
#include "sinks/media_files/retention.h"

namespace inferry::pipeline {

/// A folder of pictures with nothing drawn on them.
class CleanPictures {
 public:
  /// With a `layout`, it keeps what live sources give within the run's limits.
  CleanPictures(const fs::path& folder, const SinkContext& context, std::optional<Retention::Layout> layout);

  const fs::path& folder() const { return names_.path(); }

  /// As `MediaNames::for_clean_picture`. Throws if the result has no picture.
  fs::path name(const Result& result, const Origin& origin, const std::string& detail = {},
                const std::optional<std::string>& label = {});

  /// The whole picture, or with an `object` its crop; upright in both cases.
  void save(const fs::path& file, const Frame& picture, const StreamInfo& stream,
            const Detection* object = nullptr);

  /// Call it often.
  void keep_limits();

 private:
  MediaNames names_;
  const SinkContext& context_;
  const std::shared_ptr<Retention> retention_;
};

}  // namespace inferry::pipeline
