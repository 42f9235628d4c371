#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "io/file_identity.h"
#include "io/files.h"

namespace inferry::pipeline {

bool names_a_folder(const std::string& output);
bool is_empty_file(const fs::path& file);

/// In these, nothing can be overwritten.
bool is_pipe_or_device(const fs::path& output);

/// Whether the name stands for a descriptor that the process was given, as "-" and /dev/stdout do.
bool is_inherited(const fs::path& output);

[[noreturn]] void refuse_to_replace(const fs::path& file);

/// Keeps sinks from writing over the run's inputs, over each other, or over pictures, videos and arrays that
/// are no earlier results, under any name or link. Once the run has started, any thread may use it.
class OutputGuard {
 public:
  enum class Taking {
    replace,   ///< An earlier result may go.
    new_name,  ///< Nothing that is there may go. The caller writes the file at once.
    create,    ///< Likewise, and the file is created now, so that no other process takes its name.
  };

  explicit OutputGuard(bool overwrite) : overwrite_(overwrite) {}

  /// What `was_read` knows of need not be added.
  void add_input(const fs::path& file);

  /// For a source that joins a running pipeline. Throws `UsageError` if the file is one of the run's outputs.
  void add_late_input(const fs::path& file);

  /// Any picture that came to lie in it would be one of its photos at the next run.
  void add_gallery(const fs::path& folder);

  /// A piped list may name any file next, so from now on no picture or video that is there is replaced.
  void expect_more_inputs() { expects_more_inputs_ = true; }

  /// Throws if the folder holds a picture or video that is an input, or lies in a gallery.
  void check_folder(const fs::path& folder) const;

  /// Throws if it is an input, or a picture in a gallery.
  void check_file(const fs::path& file) const;

  /// For a file that the user named as an output. Throws if it is an input, or was named before.
  void name(const fs::path& file);

  /// Likewise, and no numbered file will take its place.
  void claim(const fs::path& file);

  /// A named picture, video or array takes the place of what is there. Once all outputs are named, the check
  /// throws for any that is no earlier result.
  void will_replace(const fs::path& file) { replaced_.push_back(file); }
  void check_files_in_the_way() const;

  /// `file`, or else the first of "name-2.ext", "name-3.ext" and so on that is free.
  fs::path claim_numbered(const fs::path& file, Taking taking);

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
  void keep_out_of_galleries(const fs::path& output) const;
  bool may_replace(const fs::path& file) const;
  bool is_free(const fs::path& file, const Place& place);
  bool is_new(const fs::path& file, const Place& place, Taking taking);

  const bool overwrite_;
  std::mutex mutex_;
  Places inputs_;
  Places named_;
  std::set<std::string> empty_;  // Named files that were there and empty, as mktemp leaves them.
  Places outputs_;
  std::vector<fs::path> replaced_;
  std::set<std::string> media_folders_;   // As the inputs' paths spell them.
  std::map<FileId, fs::path> galleries_;  // Also by their names' folders, which may be links.
  std::map<std::string, int> last_number_;
  std::atomic<bool> expects_more_inputs_ = false;
  bool has_told_of_kept_ = false;
  bool has_warned_ = false;
};

}  // namespace inferry::pipeline
