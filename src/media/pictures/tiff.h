#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace inferry::media {

/// The tags of a TIFF file's first page. EXIF data is such a file too.
/// libtiff refuses a whole file for a MaxSampleValue that differs by channel, or one SMaxSampleValue for all.
/// libexif sees only the first 64 KiB, and a TIFF's tags often come last.
class TiffTags {
 public:
  enum Tag {
    subfile_type = 254,
    width = 256,
    height = 257,
    bits = 258,
    compression = 259,
    photometric = 262,
    strip_offsets = 273,
    orientation = 274,
    samples_per_pixel = 277,
    rows_per_strip = 278,
    strip_sizes = 279,
    max_sample = 281,
    planar = 284,
    predictor = 317,
    tile_width = 322,
    tile_height = 323,
    tile_offsets = 324,
    tile_sizes = 325,
    sample_format = 339,
    s_max_sample = 341,
    jpeg_tables = 347
  };

  explicit TiffTags(std::string_view file);

  std::optional<std::int64_t> number(Tag tag, std::size_t index = 0) const;
  std::string_view bytes(Tag tag) const { return values_of(tag).bytes; }

  /// Whether another page follows that is neither a thumbnail nor a mask.
  bool has_further_pages() const;

  /// Gives a tag one value, if the page has it. `file` is the one that these were read from.
  void overwrite(std::span<char> file, Tag tag, std::uint32_t value) const;

 private:
  struct Values {
    std::string_view bytes{};
    std::size_t size = 1;  ///< Of one.
  };
  void open_page(std::size_t directory);
  Values values_of(Tag tag) const;
  std::uint64_t read(std::string_view bytes, std::size_t at, std::size_t size) const;

  std::string_view file_;
  std::string_view entries_;
  std::size_t next_page_ = 0;
};

}  // namespace inferry::media
