#pragma once

#include <map>
#include <set>

#include "core/file_identity.h"
#include "core/files.h"

namespace inferry::pipeline {

/// Keeps sinks from writing over the run's inputs, or over each other, under any name or link.
class Claims {
 public:
  /// What `was_read` knows of need not be added.
  void add_input(const fs::path& file);

  /// A piped list may name any file next, so from now on no picture or video that is there is replaced.
  void expect_more_inputs() { expects_more_inputs_ = true; }

  /// Throws if the folder holds a picture or video that is an input.
  void check_folder(const fs::path& folder) const;

  /// For a file that the user named as an output. Throws if it is an input, or was named before.
  void name(const fs::path& file);

  /// Likewise, and no numbered file will take its place.
  void claim(const fs::path& file);

  /// `file`, or else the first of "name-2.ext", "name-3.ext" and so on that is no input and no sink has.
  fs::path claim_numbered(const fs::path& file);

 private:
  /// Where a name leads. A file that is replaced keeps its path, and one with hard links its id.
  struct Place {
    explicit Place(const fs::path& file);

    /// On a memory card, "A.jpg" and "a.jpg" are one file.
    Place in_lower_case() const;

    fs::path path;
    std::optional<FileId> id;
  };

  struct Places {
    bool contains(const Place& place) const;
    void insert(const Place& place);
    std::set<std::string> paths;
    std::set<FileId> ids;
  };

  bool is_input(const Place& place) const;
  bool is_free(const fs::path& file, const Place& place);

  Places inputs_;
  Places named_;
  Places outputs_;
  std::set<std::string> media_folders_;  // As the inputs' paths spell them.
  std::map<std::string, int> last_number_;
  bool expects_more_inputs_ = false;
  bool has_warned_ = false;
};

}  // namespace inferry::pipeline
