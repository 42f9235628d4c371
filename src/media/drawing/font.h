#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <vector>

namespace inferry::media {

struct Glyph {
  int left = 0;  ///< From the pen to the bitmap.
  int top = 0;   ///< From the baseline up to the bitmap's first row.
  int width = 0;
  int advance = 0;
  std::vector<std::uint8_t> coverage{};
};

/// A font, and for the characters that it lacks the system's, which the library `fontconfig` finds. Either
/// may be absent.
class Fonts {
 public:
  Fonts(const std::filesystem::path& first, const char* fontconfig);
  Fonts(const Fonts&) = delete;
  Fonts& operator=(const Fonts&) = delete;
  ~Fonts();

  /// A box, with one warning, if no font has the character. It lasts as long as this does.
  const Glyph& glyph(char32_t character, int pixels);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// From inferry's own font, else from the system's. Glyphs are kept for good.
const Glyph& glyph_for(char32_t character, int pixels);

}  // namespace inferry::media
