#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "inferry/error.h"

namespace inferry {

namespace fs = std::filesystem;

/// An open file, closed by its destructor. Failures throw with the file's name.
class File {
 public:
  /// `flags` are those of open(2).
  File(const fs::path& path, int flags);
  /// A duplicate of an open descriptor, such as standard output.
  File(int descriptor, std::string name);
  File(File&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)), name_(std::move(other.name_)) {}
  File& operator=(File&&) = delete;
  ~File();

  /// Reads until `size` bytes have come or the file ends.
  std::string read(std::size_t size) const;
  void write(std::string_view bytes) const;
  int descriptor() const { return descriptor_; }
  const std::string& name() const { return name_; }

 private:
  friend class AtomicFile;
  int descriptor_;
  std::string name_;
};

/// A file that takes its name only when it is whole. Until `commit`, an older file of that name stays intact.
class AtomicFile {
 public:
  explicit AtomicFile(const fs::path& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view bytes) { file_.write(bytes); }
  void commit();

 private:
  fs::path path_;
  fs::path temporary_;
  File file_;
};

/// The disk is full, or has failed: that may pass, unlike a wrong path.
class DiskError : public Error {
 public:
  using Error::Error;
};

/// Throws with the cause that `errno` gives and its cure.
[[noreturn]] void fail_on_file(const fs::path& path, std::string_view action, int error_number);

std::string read_file(const fs::path& path);
void write_file(const fs::path& path, std::string_view bytes);

/// From UTF-8, or UTF-16 with its byte order mark. A mark is removed. For anything else it throws the line.
std::string to_utf8(std::string_view bytes);

/// UTF-8 with "\n" line ends, from what `to_utf8` takes, with any line ends.
std::string read_text(const fs::path& path, std::size_t most_bytes = std::size_t{256} << 20U);
std::string to_text(std::string_view bytes);

void create_folders(const fs::path& folder);
/// Such as /dev/stdout. Opening that name anew would empty a file that the shell has opened for appending.
std::optional<int> descriptor_named(const fs::path& path);

bool is_file(const fs::path& path);
bool is_folder(const fs::path& path);

/// In lower case, with the dot.
std::string extension_of(const fs::path& path);

/// $INFERRY_CACHE_DIR, or inferry's folder in the XDG cache.
fs::path cache_folder();

}  // namespace inferry
