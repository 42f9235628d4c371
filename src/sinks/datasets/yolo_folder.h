#pragma once

#include "pipeline/stages/sink.h"

namespace inferry::pipeline {

/// The text files of a dataset in Ultralytics' layout. People correct labels, so it replaces only those that
/// are as inferry left them. A label has no room for a mark, so their digests are listed in a hidden file.
class YoloFolder {
 public:
  /// What data.yaml says.
  struct Description {
    std::string_view form{};  ///< Of the labels' lines.
    std::vector<std::string> names{};
    std::size_t keypoints = 0;

    bool operator==(const Description&) const = default;
  };

  /// Throws if the folder holds a dataset that these labels would not fit.
  YoloFolder(fs::path folder, const Description& description, bool overwrite);

  fs::path label_for(const fs::path& picture) const;

  /// Whether it is not there, or is an earlier run's, unchanged and made from files.
  bool may_replace(const fs::path& label) const;
  bool has_written(const fs::path& label) const { return written_.contains(label); }

  /// `can_be_made_again` is false for a live source's.
  void write(const fs::path& label, const std::string& lines, bool can_be_made_again);
  void describe(const Description& description);

 private:
  std::string entry_for(const fs::path& label, const std::string& lines) const;

  const fs::path folder_;
  const bool overwrite_;
  std::string classes_;            // The end of data.yaml, as it is on the disk.
  std::set<std::string> listed_;   // At the start.
  std::set<std::string> written_;  // By this run, from files.
  std::optional<Description> described_;
};

}  // namespace inferry::pipeline
