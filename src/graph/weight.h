#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "io/files.h"

namespace inferry::graph {

/// The file stays open, so it may be deleted or have another renamed onto it.
struct FilePlace {
  std::shared_ptr<const File> file{};
  std::uint64_t offset = 0;
};

/// Null unless it is a regular file, which can be read a second time.
std::shared_ptr<const File> keep_open(const fs::path& path);

/// The bytes of a large weight, in memory or else in the file that they came from. Any thread may use it.
class Weight {
 public:
  Weight(std::string bytes, FilePlace place);

  std::size_t size() const { return size_; }
  const std::string& digest() const { return digest_; }

  /// Throws if they were dropped, and the file has been written to since.
  std::shared_ptr<const std::string> bytes() const;

  /// Frees the memory, if the file still holds the same.
  void drop();

 private:
  std::optional<std::string> read() const;

  const std::size_t size_;
  const std::string digest_;
  const FilePlace place_;
  mutable std::mutex mutex_;
  std::shared_ptr<const std::string> held_;
};

}  // namespace inferry::graph
