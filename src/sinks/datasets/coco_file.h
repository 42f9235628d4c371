#pragma once

#include <vector>

#include "io/files.h"

namespace inferry::pipeline {

/// COCO's JSON has all images before all annotations, so its entries wait in two files without a name, and
/// not in memory. It ends with a digest, by which a later run knows that nobody has corrected it.
class CocoFile {
 public:
  /// Whether it is as `save` left it, and holds only what can be made again.
  static bool is_earlier_result(const fs::path& file);

  explicit CocoFile(fs::path folder) : folder_(std::move(folder)) {}

  /// Each is one JSON object. It adds all of them, or none.
  void add(const std::vector<std::string>& images, const std::vector<std::string>& annotations);

  /// It appears whole or not at all. More may be added afterwards.
  void save(const fs::path& file, const std::vector<std::string>& categories, bool is_recording) const;

  std::int64_t bytes() const { return images_.size + annotations_.size; }

 private:
  struct Spool {
    std::optional<File> file{};
    std::int64_t size = 0;
  };

  std::int64_t append(Spool& spool, const std::vector<std::string>& entries) const;

  const fs::path folder_;
  Spool images_;
  Spool annotations_;
};

}  // namespace inferry::pipeline
