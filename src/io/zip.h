#pragma once

#include <memory>
#include <string>
#include <vector>

struct zip;

namespace inferry {

/// A zip archive in memory, which must outlive the reader. Checksums are verified. The limits on what it
/// unpacks to hold for whoever reads each entry once.
class ZipReader {
 public:
  explicit ZipReader(std::string_view bytes);

  std::vector<std::string> names() const;
  std::string read(const std::string& name, std::size_t max_bytes = SIZE_MAX) const;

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
