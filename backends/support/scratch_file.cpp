#include "support/scratch_file.h"

#include <cstdlib>

namespace inferry::backends {

ScratchFile::ScratchFile(const std::string& name) {
  std::error_code error;
  std::string folder = fs::temp_directory_path(error) / "inferry-XXXXXX";
  if (!error && mkdtemp(folder.data()) != nullptr) path_ = fs::path(folder) / name;
}

ScratchFile::~ScratchFile() {
  std::error_code ignored;
  if (is_usable()) fs::remove_all(path_.parent_path(), ignored);
}

}  // namespace inferry::backends
