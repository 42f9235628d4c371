#include "media/drawing/font.h"

#include <ft2build.h>
#include FT_FREETYPE_H

#include <map>
#include <mutex>
#include <utility>

#include "core/log.h"
#include "io/plugins/module.h"
#include "media/drawing/system_fonts.h"

namespace inferry::media {

struct Fonts::State {
  /// Null unless the font can be drawn at any size.
  FT_Face open(const FontFile& font) {
    const auto [entry, is_new] = faces.try_emplace({font.path, font.index});
    FT_Face& face = entry->second;
    if (is_new && FT_New_Face(library.get(), font.path.c_str(), font.index, &face) != 0) face = nullptr;
    return face != nullptr && FT_IS_SCALABLE(face) ? face : nullptr;
  }

  SystemFonts& system_fonts() {
    if (!system) system = std::make_unique<SystemFonts>(fontconfig);
    return *system;
  }

  FT_Face face_with(char32_t character) {
    if (FT_Face face = open(first); face != nullptr && FT_Get_Char_Index(face, character) != 0) return face;
    for (const FontFile& font : system_fonts().with(character)) {
      if (FT_Face face = open(font)) return face;
    }
    return nullptr;
  }

  Glyph render(char32_t character, int pixels) {
    FT_Face face = face_with(character);
    if (face == nullptr && !std::exchange(has_warned, true)) {
      log::warning("no installed font has the character U+{:04X} of a label; install {}one, such as {}",
                   std::uint32_t{character}, system_fonts().can_search() ? "" : "fontconfig and ",
                   character < 0x0530   ? "fonts-dejavu-core"
                   : character < 0x2E80 ? "fonts-noto-core"
                                        : "fonts-noto-cjk");
    }
    if (face == nullptr) face = face_with('?');  // It draws a box for what it lacks.
    if (face == nullptr || FT_Set_Pixel_Sizes(face, 0, pixels) != 0 ||
        FT_Load_Char(face, character, FT_LOAD_RENDER | FT_LOAD_NO_BITMAP) != 0) {
      return {};
    }
    const FT_Bitmap& bitmap = face->glyph->bitmap;
    Glyph glyph{face->glyph->bitmap_left, face->glyph->bitmap_top, static_cast<int>(bitmap.width),
                static_cast<int>(face->glyph->advance.x / 64)};
    for (std::ptrdiff_t row = 0; row < bitmap.rows; ++row) {
      const unsigned char* start = bitmap.buffer + row * bitmap.pitch;
      glyph.coverage.insert(glyph.coverage.end(), start, start + bitmap.width);
    }
    return glyph;
  }

  FontFile first;
  std::string fontconfig;
  std::mutex mutex;
  std::unique_ptr<FT_LibraryRec_, decltype(&FT_Done_FreeType)> library{nullptr, FT_Done_FreeType};
  std::unique_ptr<SystemFonts> system;                   // Most runs never need it.
  std::map<std::pair<std::string, int>, FT_Face> faces;  // The library owns them.
  std::map<std::pair<char32_t, int>, Glyph> glyphs;
  bool has_warned = false;
};

Fonts::Fonts(const fs::path& first, const char* fontconfig) : state_(std::make_unique<State>()) {
  FT_Library library = nullptr;
  if (FT_Init_FreeType(&library) != 0) throw std::bad_alloc();
  state_->library.reset(library);
  state_->first.path = first.string();
  state_->fontconfig = fontconfig;
}

Fonts::~Fonts() = default;

const Glyph& Fonts::glyph(char32_t character, int pixels) {
  const std::lock_guard lock(state_->mutex);
  const auto [entry, is_new] = state_->glyphs.try_emplace({character, pixels});
  if (is_new) entry->second = state_->render(character, pixels);
  return entry->second;
}

const Glyph& glyph_for(char32_t character, int pixels) {
  // Never destroyed, since the glyphs are handed out by reference.
  static auto& fonts = *new Fonts(module_folder() / "fonts/DejaVuSans.ttf", "libfontconfig.so.1");
  return fonts.glyph(character, pixels);
}

}  // namespace inferry::media
