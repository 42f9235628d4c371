#include "media/drawing/system_fonts.h"

#include <dlfcn.h>

#include <span>

namespace inferry::media {
namespace {

/// The little of fontconfig's interface that is needed. Its getters return 0 for success.
struct Fontconfig {
  struct FontSet {
    int count;
    int capacity;
    void** patterns;
  };

  template <class Signature>
  Signature* find(const char* name) {
    void* address = library != nullptr ? dlsym(library, name) : nullptr;
    is_whole = is_whole && address != nullptr;
    return reinterpret_cast<Signature*>(address);
  }

  template <class Value>
  using Getter = int(const void* pattern, const char* property, int place, Value* value);
  using Substitute = int(void* config, void* pattern, int kind);
  using Sort = FontSet*(void* config, void* pattern, int trim, void** characters, int* result);
  using Has = int(const void* characters, std::uint32_t character);

  void* library;
  bool is_whole = true;
  void* (*parse)(const char*) = find<void*(const char*)>("FcNameParse");
  Substitute* apply_rules = find<Substitute>("FcConfigSubstitute");
  void (*apply_defaults)(void*) = find<void(void*)>("FcDefaultSubstitute");
  Sort* sort = find<Sort>("FcFontSort");
  void (*destroy_pattern)(void*) = find<void(void*)>("FcPatternDestroy");
  void (*destroy_set)(void*) = find<void(void*)>("FcFontSetDestroy");
  Getter<const void*>* get_characters = find<Getter<const void*>>("FcPatternGetCharSet");
  Getter<const char*>* get_string = find<Getter<const char*>>("FcPatternGetString");
  Getter<int>* get_integer = find<Getter<int>>("FcPatternGetInteger");
  Has* has_character = find<Has>("FcCharSetHasChar");
};

}  // namespace

SystemFonts::SystemFonts(const std::string& fontconfig) {
  Fontconfig api{dlopen(fontconfig.c_str(), RTLD_NOW | RTLD_LOCAL)};
  if (!api.is_whole) return;
  has_character_ = api.has_character;

  void* wanted = api.parse("sans-serif:scalable=true");
  if (wanted == nullptr) return;
  constexpr int rules_for_patterns = 0;
  api.apply_rules(nullptr, wanted, rules_for_patterns);
  api.apply_defaults(wanted);
  int result = 0;
  Fontconfig::FontSet* sorted = api.sort(nullptr, wanted, 1, nullptr, &result);
  api.destroy_pattern(wanted);
  if (sorted == nullptr) return;
  set_.reset(sorted, api.destroy_set);

  for (const void* pattern : std::span(sorted->patterns, sorted->count)) {
    const void* characters = nullptr;
    const char* path = nullptr;
    int index = 0;
    api.get_integer(pattern, "index", 0, &index);
    if (api.get_characters(pattern, "charset", 0, &characters) == 0 &&
        api.get_string(pattern, "file", 0, &path) == 0) {
      fonts_.push_back({{path, index}, characters});
    }
  }
}

std::vector<FontFile> SystemFonts::with(char32_t character) const {
  std::vector<FontFile> found;
  for (const Listed& font : fonts_) {
    if (has_character_(font.characters, character) != 0) found.push_back(font.file);
  }
  return found;
}

}  // namespace inferry::media
