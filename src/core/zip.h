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
};

}  // namespace inferry
