#pragma once

#include <memory>
#include <string>
#include <vector>

struct zip;

namespace inferry {

/// A zip archive in memory, which must outlive the reader. Checksums are verified.
class ZipReader {
 public:
  explicit ZipReader(std::string_view bytes);

  std::vector<std::string> names() const;
  std::string read(const std::string& name) const;

 private:
  std::unique_ptr<zip, void (*)(zip*)> archive_;
  std::size_t size_;
};

struct ZipEntry {
  std::string name{};
  std::string_view bytes{};
};

/// Uncompressed, and the same bytes for the same entries.
std::string make_zip(const std::vector<ZipEntry>& entries);

}  // namespace inferry
