#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace inferry::media {

struct FontFile {
  std::string path;
  int index = 0;  ///< Of the face, in a collection.
};

/// The system's fonts. fontconfig is loaded at run time, since a bare system has none.
class SystemFonts {
 public:
  explicit SystemFonts(const std::string& fontconfig);

  bool can_search() const { return has_character_ != nullptr; }

  /// Those that have the character, the nearest to sans-serif first.
  std::vector<FontFile> with(char32_t character) const;

 private:
  struct Listed {
    FontFile file;
    const void* characters;
  };

  std::shared_ptr<void> set_;  // It owns each font's `characters`.
  std::vector<Listed> fonts_;
  int (*has_character_)(const void*, std::uint32_t) = nullptr;
};

}  // namespace inferry::media
