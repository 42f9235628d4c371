#include "media/provenance.h"

#include "core/digest.h"
#include "core/error.h"
#include "io/byte_stream.h"

namespace inferry::media {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t digest_size = 32;
constexpr std::size_t jpeg_header_size = 20;  // SOI, and JFIF's segment.
constexpr std::size_t png_header_size = 33;   // The signature, and IHDR.

std::string label_of(Provenance provenance) {
  return provenance == Provenance::result ? "inferry result " : "inferry recording ";
}

std::string big_endian(std::size_t value, int bytes) {
  std::string text;
  while (bytes-- > 0) text += static_cast<char>(value >> (8U * bytes));
  return text;
}

bool is_png(std::string_view picture) { return picture.starts_with("\x89PNG"); }
std::size_t header_size(std::string_view picture) {
  return is_png(picture) ? png_header_size : jpeg_header_size;
}

std::uint32_t png_checksum(std::string_view chunk) {
  std::uint32_t crc = ~0U;
  for (const unsigned char byte : chunk) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1U ^ ((crc & 1U) != 0 ? 0xEDB88320U : 0);
  }
  return ~crc;
}

/// A COM segment or a tEXt chunk.
std::string comment_in(std::string_view picture, const std::string& text) {
  if (!is_png(picture)) return "\xFF\xFE" + big_endian(text.size() + 2, 2) + text;
  const std::string chunk = std::string("tEXtComment\0"sv) + text;
  return big_endian(chunk.size() - 4, 4) + chunk + big_endian(png_checksum(chunk), 4);
}

bool is_as_written(const std::string& picture, Provenance provenance) {
  const std::size_t length = comment_in(picture, label_of(provenance) + std::string(digest_size, ' ')).size();
  if (picture.size() < header_size(picture) + length) return false;
  return with_mark(std::string(picture).erase(header_size(picture), length), provenance) == picture;
}

}  // namespace

std::string with_mark(std::string picture, Provenance provenance) {
  if (provenance != Provenance::unknown)
    picture.insert(header_size(picture), comment_in(picture, label_of(provenance) + digest_of(picture)));
  return picture;
}

std::string mark_box(Provenance provenance) {
  const std::string label = label_of(provenance);
  return big_endian(label.size() + 8, 4) + "free" + label;
}

Provenance provenance_of(const fs::path& file, bool is_strict) try {
  if (!is_file(file)) return Provenance::unknown;
  ByteStream stream(file);
  const std::string head(stream.peek());
  for (const Provenance provenance : {Provenance::result, Provenance::recording}) {
    if (head.find("ftyp") == 4) {
      if (head.find(mark_box(provenance)) != std::string::npos) return provenance;
    } else if (head.find(label_of(provenance)) < 2 * png_header_size) {
      return !is_strict || is_as_written(stream.read_all(), provenance) ? provenance : Provenance::unknown;
    }
  }
  return Provenance::unknown;
} catch (const Error&) {
  return Provenance::unknown;
}

}  // namespace inferry::media
