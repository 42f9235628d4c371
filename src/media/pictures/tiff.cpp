#include "media/pictures/tiff.h"

#include <algorithm>

#include "io/bytes.h"

namespace inferry::media {
namespace {

constexpr std::size_t entry_size = 12;
constexpr std::uint64_t most_entries = 512;  // Real files have a few dozen.

}  // namespace

TiffTags::TiffTags(std::string_view file) : file_(file) {
  if (!file.starts_with("II") && !file.starts_with("MM")) return;
  open_page(read(file, 4, 4));
}

void TiffTags::open_page(std::size_t directory) {
  const std::uint64_t count = read(file_, directory, 2);
  entries_ = slice(file_, directory + 2, entry_size * std::min(count, most_entries));
  next_page_ = read(file_, directory + 2 + entry_size * count, 4);
}

bool TiffTags::has_further_pages() const {
  constexpr int most_thumbnails = 32;  // The pages of a damaged file may form a ring.
  constexpr std::int64_t thumbnail_or_mask = 1 | 4;
  TiffTags page = *this;
  for (int i = 0; i < most_thumbnails && page.next_page_ != 0; ++i) {
    page.open_page(page.next_page_);
    if (page.number(width) && (page.number(subfile_type).value_or(0) & thumbnail_or_mask) == 0) return true;
  }
  return false;
}

void TiffTags::overwrite(std::span<char> file, Tag tag, std::uint32_t value) const {
  const auto write = [&](std::size_t at, std::size_t size, std::uint32_t number) {
    for (std::size_t i = 0; i < size; ++i, number >>= 8U)
      file[entries_.data() - file_.data() + at + (file_[0] == 'M' ? size - 1 - i : i)] =
          static_cast<char>(number);
  };
  constexpr std::uint32_t long_type = 4;
  for (std::size_t at = 0; at + entry_size <= entries_.size(); at += entry_size) {
    if (read(entries_, at, 2) != tag) continue;
    write(at + 2, 2, long_type);
    write(at + 4, 4, 1);
    write(at + 8, 4, value);
  }
}

std::uint64_t TiffTags::read(std::string_view bytes, std::size_t at, std::size_t size) const {
  return number_at(bytes, at, size, file_[0] == 'M' ? ByteOrder::big : ByteOrder::little);
}

TiffTags::Values TiffTags::values_of(Tag tag) const {
  for (std::size_t at = 0; at + entry_size <= entries_.size(); at += entry_size) {
    if (read(entries_, at, 2) != tag) continue;
    const std::uint64_t type = read(entries_, at + 2, 2);
    if (type == 5 || (type >= 10 && type <= 12)) break;  // Fractions and floats.
    const std::size_t size = type == 4 || type == 9 ? 4 : type == 3 || type == 8 ? 2 : 1;
    const std::size_t length = size * read(entries_, at + 4, 4);
    return {length <= 4 ? entries_.substr(at + 8, length) : slice(file_, read(entries_, at + 8, 4), length),
            size};
  }
  return {};
}

std::optional<std::int64_t> TiffTags::number(Tag tag, std::size_t index) const {
  const Values values = values_of(tag);
  if (index >= values.bytes.size() / values.size) return std::nullopt;
  return read(values.bytes, index * values.size, values.size);
}

}  // namespace inferry::media
